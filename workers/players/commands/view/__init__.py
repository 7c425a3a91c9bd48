"""A private copy of the project for programs to run in, made as they need it and put back after each rollout."""
