"""The process that supervises a host under deadlines. It never runs user code."""
