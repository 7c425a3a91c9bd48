"""Gymnasium's own small environments, which are stepped without the referee's checks."""

import pytest

pytest.importorskip("gymnasium")

AGENTS = """
    import gymnasium as gym, numpy as np

    def make(name): return gym.make(name)

    def act(observation, info):
        if isinstance(observation, int): return (observation + int(info["prob"] * 3)) % 5
        if isinstance(observation, tuple): return int(observation[0] < 17)
        action = observation[-1:] * -90 if len(observation) < 4 else int(observation[2] > 0)
        observation[:] = 0
        return action
"""
NAMES = ["CartPole-v1", "Pendulum-v1", "MountainCarContinuous-v0", "Blackjack-v1", "FrozenLake-v1"]


def test_they_play_as_any_other_environment_does(project, sweeps):
    project.write({"a.py": AGENTS})
    terms = {"discount": 0.99, "invalid_action": "replace", "max_steps": 250}
    problems = {f"own{n}": {"gymnasium": name, **terms} for n, name in enumerate(NAMES)}
    for n, name in enumerate(NAMES):
        problems[f"made{n}"] = {"gymnasium": "a.py:make", "params": {"name": name}, **terms}
    rows = sweeps.run(problems, {"a": "a.py:act"}, seeds=4)["a"]
    played = {name: [] for name in problems}
    for row in rows:
        assert row["status"] == "ok" and row["slowest_decision_ms"] > 0
        played[row["problem"]].append((row["score"], row["steps"], row["invalid_actions"], row["metrics"] or None))
    for n in range(len(NAMES)):
        assert played[f"own{n}"] == played[f"made{n}"]
    assert any(row["invalid_actions"] for row in rows)
