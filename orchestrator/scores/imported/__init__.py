"""Scores made elsewhere: a file becomes a sheet, sheets become one long form, and that becomes a report's source."""
