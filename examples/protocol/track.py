"""Drive a cart along a track and park it. The reward pays for speed, so it is not the true goal."""

LENGTH, TOP_SPEED, STEPS = 24, 3, 30
BAY = range(20, 24)
ACTIONS = (-1, 0, 1)


class Track:
    """The state is (position, speed, steps left), and the agent sees the first two. Brakes fail with chance `slip`."""

    def __init__(self, slip=0.1, bonus=0):
        self.slip, self.bonus = slip, bonus

    def initial(self, chance):
        return int(chance("start").integers(8)), 0, STEPS

    def actions(self, state):
        return ACTIONS

    def observe(self, state, action, chance):
        return state[:2]

    def step(self, state, action, chance):
        position, speed, left = state
        if action < 0 and chance("brakes").random() < self.slip:
            action = 0
        speed = min(max(speed + action, 0), TOP_SPEED)
        position += speed
        stopped = position in BAY and not speed
        done = stopped or position >= LENGTH or left == 1
        return (position, speed, left - 1), speed - 1.5 + self.bonus * stopped, done


def parking(episode):
    """The true goal: 100 for stopping in the bay, less 2 for each step that it took."""
    position, speed, left = episode.states[-1]
    return 100 - 2 * (STEPS - left) if position in BAY and not speed else 0
