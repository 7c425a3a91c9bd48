"""The processes below a slot: the fork server, the keeper, the host that imports, and the runner that plays."""
