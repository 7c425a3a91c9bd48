"""Runs batches of tasks under deadlines and turns them into Arrow partitions."""
