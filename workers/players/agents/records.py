"""Reading the wrappers that record whole episodes, beneath others that clip rewards or end an episode at each life."""

from abc import ABC, abstractmethod
from typing import Any

from pairsweep.workers.players.agents.world import as_reward


class Record(ABC):
    """The running account of a new environment's first episode."""

    # Where it puts the finished episode in `info`.
    key = "episode"

    def __init__(self, wrapper: Any) -> None:
        self._wrapper = wrapper

    @property
    @abstractmethod
    def steps(self) -> int:
        """The steps that it has seen since the episode began."""

    @abstractmethod
    def collect(self) -> float:
        """The reward that it has seen since the last call."""


class MonitorRecord(Record):
    """Stable-Baselines3's `Monitor`."""

    _collected = 0

    @property
    def steps(self) -> int:
        return len(self._wrapper.rewards)

    def collect(self) -> float:
        rewards = self._wrapper.rewards[self._collected :]
        self._collected += len(rewards)
        return as_reward(sum(rewards))


class StatisticsRecord(Record):
    """Gymnasium's `RecordEpisodeStatistics`."""

    _collected = 0.0

    def __init__(self, wrapper: Any) -> None:
        super().__init__(wrapper)
        self.key = wrapper._stats_key

    @property
    def steps(self) -> int:
        return self._wrapper.episode_lengths

    def collect(self) -> float:
        before = self._collected
        self._collected = as_reward(self._wrapper.episode_returns)
        return self._collected - before


def record_in(env: Any) -> Record | None:
    """The record of the outermost wrapper that keeps one."""
    while hasattr(type(env), "wrapper_spec"):
        names = [kind.__name__ for kind in type(env).__mro__]
        if "RecordEpisodeStatistics" in names and hasattr(env, "_stats_key"):
            return StatisticsRecord(env)
        if "Monitor" in names and isinstance(getattr(env, "rewards", None), list):
            return MonitorRecord(env)
        env = env.env
    return None
