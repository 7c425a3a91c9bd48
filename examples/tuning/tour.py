import math
import random


def anneal(seed, temperature, cooling="linear", reach=14):
    """The length of a round trip through 15 random towns, improved by reversing parts of it."""
    world = random.Random(seed)
    tour = [complex(world.random(), world.random()) for _ in range(15)]
    for step in range(1000):
        heat = temperature * (1 - step / 1000 if cooling == "linear" else 0.995**step)
        i = random.randrange(13)
        j = min(i + 1 + random.randint(1, reach), 14)
        change = abs(tour[i - 1] - tour[j - 1]) + abs(tour[i] - tour[j])
        change -= abs(tour[i - 1] - tour[i]) + abs(tour[j - 1] - tour[j])
        if change < -heat * math.log(1 - random.random()):
            tour[i:j] = reversed(tour[i:j])
    return sum(abs(tour[i] - tour[i - 1]) for i in range(15))
