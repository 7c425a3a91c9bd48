"""Sweep files, plans, the driver, the run folder, reports and the command line."""
