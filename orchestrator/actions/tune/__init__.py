"""Searching a policy's params in rounds, on one build and one pool."""
