"""One player for each kind of policy. They run in the runner, beside the user's code."""
