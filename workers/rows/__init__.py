"""A batch's results, from shared memory to an Arrow partition."""
