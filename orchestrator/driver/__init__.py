"""The driver: one scheduler over a pool of slots."""
