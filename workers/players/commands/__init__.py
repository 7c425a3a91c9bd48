"""Policies that are executables, with their generator, scorer or judge."""
