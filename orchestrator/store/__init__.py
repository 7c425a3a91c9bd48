"""What is kept on disk: run folders, the ledger and exports."""
