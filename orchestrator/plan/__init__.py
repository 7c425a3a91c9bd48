"""The plan as data, and pure functions of it: its arrangement, identity and seeds."""
