"""Loading a host's policies, and keeping few checkpoints resident."""

import gc
import random
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from pairsweep.workers.code.loader import Sources
from pairsweep.workers.host.leftovers import Leftovers
from pairsweep.workers.players.base import Player, Workplace
from pairsweep.workers.rows.board import Board
from pairsweep.workers.spec.faults import ProblemFault, SetupFault, user_traceback
from pairsweep.workers.spec.job import Job, Lane, Policy


@cache
def _memory_share() -> float:
    return psutil.virtual_memory().total / (psutil.cpu_count() or 1) / 2


@contextmanager
def _loading(policy: Policy) -> Iterator[None]:
    """Name the policy in whatever goes wrong, unless that is the problem's fault."""
    try:
        yield
    except ProblemFault:
        raise
    except SetupFault as fault:
        raise SetupFault(f"{policy.place}: {fault}") from None
    except BaseException as error:
        what = policy.checkpoint or policy.target
        raise SetupFault(f"{policy.place}: {what} failed to load:\n{user_traceback(error)}") from None


class Roster:
    def __init__(self, job: Job, lanes: list[int], board: Board, scratch: Path) -> None:
        # Whatever a module draws while it is imported is the same in every host.
        random.seed(0)
        np.random.seed(0)
        self.job = job
        # Before any import, since a policy may take `chdir` from `os` by name.
        self.leftovers = Leftovers()
        self.lanes = lanes
        self.ready: dict[int, Player] = {}
        self.sources = Sources(job, job.lanes[lanes[0]].policy)
        self._workplace = Workplace(job, board, self.sources, scratch)
        # For each policy with checkpoints, the one that is resident.
        self._resident: dict[str, tuple[str, Any]] = {}

    def preload(self) -> None:
        """Do all that every runner would repeat. Checkpoints wait until they are needed."""
        for index in self.lanes:
            policy = self.job.lanes[index].policy
            if policy.checkpoint is None:
                self.load(index)
            else:
                with _loading(policy):
                    self.sources.policy_object(policy.target)

    def load(self, index: int) -> Player:
        lane = self.job.lanes[index]
        with _loading(lane.policy):
            player = self.ready[index] = self._player(lane)
        return player

    def _player(self, lane: Lane) -> Player:
        policy = lane.policy
        target: Any = policy.target
        params = policy.params
        if policy.traits.imports_python:
            target = self.sources.policy_object(policy.target)
        if policy.checkpoint is not None:
            target = self._checkpoint(policy, policy.checkpoint, target)
            params = {}
        return import_module(policy.traits.player).load(lane, self._workplace, target, params)

    def _checkpoint(self, policy: Policy, checkpoint: str, loader: Any) -> Any:
        if self._resident.get(policy.name, ("",))[0] != checkpoint:
            self._evict(policy.name)
            bound = min(_memory_share(), (self.job.memory_limit or float("inf")) / 2)
            while self._resident and psutil.Process().memory_info().rss > bound:
                self._evict(next(iter(self._resident)))
            path = self.job.home / checkpoint
            self.sources.unchanged.verify(path)
            self._resident[policy.name] = checkpoint, loader(str(path), **policy.params)
        return self._resident[policy.name][1]

    def _evict(self, name: str) -> None:
        if self._resident.pop(name, None):
            for index in [index for index in self.ready if self.job.lanes[index].policy.name == name]:
                del self.ready[index]
            gc.collect()
