"""One server, and a choice as each job arrives: take it, or turn it away."""

PAYMENT, WAITING_COST = 4.0, 1.0


class Queue:
    """A state is (the arriving job's number, the work already waiting)."""

    def __init__(self, service=0.9):
        self.service = service

    def initial(self, chance):
        return 0, 0.0

    def actions(self, state):
        return "take", "refuse"

    def step(self, state, action, chance):
        job, backlog = state
        reward = 0.0
        if action == "take":
            # Named by job, so that a job is the same size for every policy that takes it.
            backlog += chance("service", job).exponential(self.service)
            reward = PAYMENT - WAITING_COST * backlog
        return (job + 1, max(0.0, backlog - chance("arrival").exponential())), reward, False

    def value(self, state):
        """A guess at what the backlog costs the jobs to come. `luck` uses it, and a bad guess biases nothing."""
        return -2.0 * WAITING_COST * state[1]
