"""Q-learning from five training seeds, with and without a bonus for parking. Checkpoints go to models/."""

from pathlib import Path

import numpy as np
from track import ACTIONS, LENGTH, TOP_SPEED, Track

CHECKPOINTS = (500, 1000, 2000)


def train(track, rng, folder):
    folder.mkdir(parents=True, exist_ok=True)
    values = np.full((LENGTH, TOP_SPEED + 1, len(ACTIONS)), 30.0)  # optimistic, so that it explores
    for episode in range(1, CHECKPOINTS[-1] + 1):
        state, done = track.initial(lambda name: rng), False
        while not done:
            own = values[state[:2]]
            choice = rng.integers(len(ACTIONS)) if rng.random() < 0.05 else own.argmax()
            state, reward, done = track.step(state, ACTIONS[choice], lambda name: rng)
            own[choice] += 0.2 * (reward + (0 if done else values[state[:2]].max()) - own[choice])
        if episode in CHECKPOINTS:
            np.save(folder / f"q_{episode}.npy", values)


if __name__ == "__main__":
    for name, bonus in (("speed", 0), ("bonus", 30)):
        for seed in range(5):
            train(Track(bonus=bonus), np.random.default_rng(seed), Path(__file__).parent / f"models/{name}/s{seed}")
