"""Keeping a mirror while a run is driven, and getting the run back from it."""
