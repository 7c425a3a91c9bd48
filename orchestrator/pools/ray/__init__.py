"""Slots held by Ray actors, and the private Ray of a laptop."""
