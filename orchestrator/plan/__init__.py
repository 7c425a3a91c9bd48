"""The plan: a sweep expanded and frozen, with fingerprints of what it depends on."""
