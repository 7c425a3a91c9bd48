"""Scores as a report needs them, read from a run or imported from files."""
