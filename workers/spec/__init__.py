"""What a run is made of: its job, the order of its tasks, kinds and faults. All that the orchestrator builds on."""
