"""Running one rollout again, in the foreground."""
