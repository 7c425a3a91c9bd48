"""The driver's view of one node: getting it ready, and noticing when it stops answering."""

import os
from concurrent.futures import Future
from typing import Any, Literal

from pairsweep.orchestrator.pools.cluster.needs import Needs

# Counted in beats of about a second, not by the clock, so that a suspended driver blames no node.
FROZEN_AFTER = 10
_FIRST_ANSWER_WITHIN = 60


class Node:
    """`advance` and `beat` move it between states. Only a ready node runs slots."""

    def __init__(self, identity: str, actor_class: Any, needs: Needs, chunks: list[Any]) -> None:
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        self._identity = identity
        self._needs = needs
        self._chunks = chunks
        pinned = NodeAffinitySchedulingStrategy(identity, soft=False)
        self.actor = actor_class.options(scheduling_strategy=pinned).remote(os.getcwd())
        self.name = identity[-6:]
        self.installed: set[str] = set()
        self.home = ""
        self.depot: str | None = None
        self.fault: str | None = None
        # The process of each slot that is here.
        self.slots: dict[int, int] = {}
        self.idle_beats = 0
        self._dead = self._described = False
        self._step: Future[Any] | None = self.actor.describe.remote(needs.packages).future()
        self._beat: Future[list[int]] = self.actor.beat.remote([]).future()
        self._silent_beats = 0
        self._stopped_beats: dict[int, int] = {}

    @property
    def state(self) -> Literal["preparing", "ready", "frozen", "unfit", "dead"]:
        if self.fault:
            return "unfit"
        if self._dead:
            return "dead"
        if self._silent_beats >= (FROZEN_AFTER if self._described else _FIRST_ANSWER_WITHIN):
            return "frozen"
        return "ready" if self.depot else "preparing"

    def advance(self) -> None:
        if not (self._step and self._step.done()):
            return
        step = self._step
        self._step = None
        if error := step.exception():
            if cause := getattr(error, "cause", None):
                self.fault = f"preparing it failed with {cause!r}"
            self._dead = True
        elif self._described:
            self.depot = step.result()
        else:
            host, facts, self.installed, variables, self.home = step.result()
            # A pre-empted node's successor may get its host name. Some providers' ids differ only at the end.
            self.name = f"{host}-{self._identity[-6:]}"
            self._described = True
            self._silent_beats = 0
            self.fault = self._needs.unmet(facts, variables)
            self._step = None if self.fault else self.actor.unpack.remote(self._chunks).future()

    def beat(self) -> list[int]:
        """Returns the slots that are frozen although their node is not."""
        self.idle_beats = 0 if self.slots else self.idle_beats + 1
        if not self._beat.done():
            self._silent_beats += 1
            return []
        if self._beat.exception():
            self._dead = True
            return []
        self._stopped_beats = {pid: self._stopped_beats.get(pid, 0) + 1 for pid in self._beat.result()}
        self._beat = self.actor.beat.remote(list(self.slots.values())).future()
        self._silent_beats = 0
        return [slot for slot, pid in self.slots.items() if self._stopped_beats.get(pid, 0) >= FROZEN_AFTER]
