"""The daily loop: recording versions, and ranking, comparing, restoring and pruning them."""
