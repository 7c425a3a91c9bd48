"""Loading a host's policies."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from hashlib import sha256
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from pairsweep.workers.code.hearing import Hearing, logs_folder
from pairsweep.workers.code.journal import Journal, Note
from pairsweep.workers.code.loader import Sources
from pairsweep.workers.code.native import NativeCode
from pairsweep.workers.code.taps import listen
from pairsweep.workers.code.unchanged import Unchanged
from pairsweep.workers.code.watch import Watch
from pairsweep.workers.host.leftovers import Leftovers
from pairsweep.workers.host.torch_seeds import TorchSeeds
from pairsweep.workers.players.base import Player, Workplace
from pairsweep.workers.players.sb3.loading import loader
from pairsweep.workers.rows.board import Board
from pairsweep.workers.spec.faults import ProblemFault, SetupFault, user_traceback
from pairsweep.workers.spec.job import SB3, Job, Lane, Policy
from pairsweep.workers.spec.reads import Access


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
    def __init__(self, job: Job, lanes: list[int], board: Board, scratch: Path, hearing: Hearing) -> None:
        # Whatever a module draws while it is imported is the same in every host.
        random.seed(0)
        np.random.seed(0)
        self.torch = TorchSeeds(board)
        self.job = job
        # Before any import, since a policy may take `chdir` from `os` by name.
        self.leftovers = Leftovers()
        self.lanes = lanes
        self.ready: dict[int, Player] = {}
        self.sources = Sources(job, job.lanes[lanes[0]].policy)
        self.workplace = Workplace(job, board, self.sources, scratch, hearing)
        # What a run's policies touch goes to its journal. A survey keeps the notes here.
        self.notes: list[Note] = []
        targets = list(dict.fromkeys(job.lanes[index].policy.target for index in lanes))
        sink = Journal(job.journal).add if job.journal else self.notes.append
        self.watch = Watch(job, [job.lanes[index] for index in lanes], targets, sink, is_heard=hearing.hears)
        self._native: NativeCode | None = None
        if job.lanes[lanes[0]].policy.traits.imports_python:
            self._native = NativeCode(self.sources.frozen.loaded)
            listen(self.watch)

    def become_runner(self, lane: int) -> None:
        """From now on, what this process and its descendants read is this lane's."""
        self.watch.attribute_to(lane)
        log = f"{self.workplace.scratch}/heard"
        if self._native and self.job.journal:
            log = f"{logs_folder(self.job.journal)}/{lane}"
        self.workplace.hearing.begin(log)

    def catch_up(self) -> None:
        """Note what a Python policy's native code and children have used since the last call."""
        if not self._native:
            return
        if self._native.has_arrived():
            self.watch.note(Access.native, "")
        self.watch.overhear(self.workplace.hearing.take())

    def load_shared(self) -> None:
        """Do in the host what every runner would repeat, and nothing that one lane's params could steer."""
        lanes = [self.job.lanes[index] for index in self.lanes]
        if not lanes[0].policy.traits.imports_python:
            self.preload()
            return
        for policy in {(lane.policy.kind, lane.policy.target): lane.policy for lane in lanes}.values():
            with _loading(policy):
                self._target(policy)
                import_module(policy.traits.player)
        if problems := {lane.problem.name: lane.problem for lane in lanes if lane.policy.traits.plays_in_world}:
            from pairsweep.workers.players.agent import share_worlds

            share_worlds(list(problems.values()), self.sources)
        self.catch_up()

    def preload(self) -> None:
        """Load every lane into this process, but of checkpoints only the code."""
        for index in self.lanes:
            policy = self.job.lanes[index].policy
            if policy.checkpoint is None:
                self.load(index)
            else:
                with _loading(policy):
                    self._target(policy)

    def load(self, index: int) -> Player:
        lane = self.job.lanes[index]
        with _loading(lane.policy):
            player = self.ready[index] = self._player(lane)
        self.catch_up()
        return player

    def verify_sources(self) -> None:
        """Check the sources on disk, from which another interpreter would have imported them."""
        for path in list(self.sources.frozen.loaded):
            self._on_disk.verify(path)

    @cached_property
    def _on_disk(self) -> Unchanged:
        return Unchanged(self.job, {name: sha256(text).hexdigest() for name, text in self.job.frozen.items()})

    def _target(self, policy: Policy) -> Any:
        return loader(policy.target) if policy.target.startswith(SB3) else self.sources.policy_object(policy.target)

    def _player(self, lane: Lane) -> Player:
        policy = lane.policy
        target: Any = policy.target
        params = policy.params
        if policy.traits.imports_python:
            target = self._target(policy)
        if policy.checkpoint is not None:
            path = self.job.home / policy.checkpoint
            self.sources.unchanged.verify(path)
            target = target(str(path), **params)
            params = {}
        return import_module(policy.traits.player).load(lane, self.workplace, target, params)
