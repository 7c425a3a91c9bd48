"""From a sweep to its frozen plan: builds, fingerprints and reuse."""
