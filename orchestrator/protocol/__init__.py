"""The evaluation protocol: seed sets, the ledger of looks, and what follows from it."""
