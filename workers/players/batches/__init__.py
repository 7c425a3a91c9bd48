"""Policies with the key `batch`, which play a cohort of seeds at once."""
