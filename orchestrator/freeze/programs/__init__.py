"""What must exist before a plan is frozen: builds, git revisions, and the files behind each command line."""
