"""The operating system: processes, cores and memory."""
