"""Running on a cluster whose nodes share no files with the driver."""
