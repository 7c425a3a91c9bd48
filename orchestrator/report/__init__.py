"""The report's model, and how it is computed from scores."""
