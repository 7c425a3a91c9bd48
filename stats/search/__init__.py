"""Searching for a policy's best params: scores in, the next candidates out. Nothing here gives a verdict."""
