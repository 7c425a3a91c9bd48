"""Agents, and the worlds that they play in: the user's simulator, or a Gymnasium environment."""
