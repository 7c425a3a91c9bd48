"""RockSample (Smith and Simmons, 2004): a rover samples the rocks that it believes good, then leaves by the east."""

from math import dist

MOVES = {"north": (0, 1), "south": (0, -1), "east": (1, 0), "west": (-1, 0)}


class RockSample:
    """A state is (position, which rocks are good). A number as an action checks that rock from afar."""

    def __init__(self, size=4, rocks=((1, 1), (2, 3), (0, 2)), half_efficiency=4.0):
        self.size, self.rocks, self.half_efficiency = size, [tuple(rock) for rock in rocks], half_efficiency

    def initial(self, chance):
        return (0, self.size // 2), tuple(chance("rock", k).random() < 0.5 for k in range(len(self.rocks)))

    def actions(self, state):
        (x, y), _ = state
        moves = [name for name, (dx, dy) in MOVES.items() if x + dx >= 0 and 0 <= y + dy < self.size]
        return [*moves, *range(len(self.rocks)), *(["sample"] if (x, y) in self.rocks else [])]

    def step(self, state, action, chance):
        (x, y), good = state
        if action in MOVES:
            x, y = x + MOVES[action][0], y + MOVES[action][1]
            return ((x, y), good), 10 if x == self.size else 0, x == self.size
        if action == "sample":
            k = self.rocks.index((x, y))
            return ((x, y), (*good[:k], False, *good[k + 1 :])), 10 if good[k] else -10, False
        return state, 0, False

    def observe(self, state, action, chance):
        position, good = state
        if not isinstance(action, int):
            return None
        accuracy = (1 + 2 ** (-dist(position, self.rocks[action]) / self.half_efficiency)) / 2
        return good[action] == (chance("sensor").random() < accuracy)
