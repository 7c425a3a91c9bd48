import numpy as np
from track import ACTIONS, BAY, LENGTH


def crawl(observation):
    """Slow, and nearly always parks."""
    position, speed = observation
    return -1 if position >= BAY.start else 1 - speed


def load(path, early=0):
    """Turn a checkpoint into an agent. At speed it acts as if it were `early` cells further on."""
    values = np.load(path)

    def act(observation):
        position, speed = observation
        return ACTIONS[values[min(position + early * (speed > 1), LENGTH - 1), speed].argmax()]

    return act
