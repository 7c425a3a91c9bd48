"""The three processes below a slot: the keeper, the host that imports, and the runner that plays."""
