"""Loading the user's sources as the plan froze them."""
