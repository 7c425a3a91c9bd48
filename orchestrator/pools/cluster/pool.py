"""Slots on a cluster whose nodes come and go.

Ray places each slot's actor, and those it cannot place are what the autoscaler sees as demand. Unlike a
standing request, they end with the driver. An actor says where it landed, and starts once that node is ready.
"""

import os
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from time import monotonic
from typing import TYPE_CHECKING, Any

from pairsweep.orchestrator.driver.pool import Event, Finished, Halted, Voided
from pairsweep.orchestrator.errors import Stopped
from pairsweep.orchestrator.pools.address import MAX_CLUSTER_WORKERS
from pairsweep.orchestrator.pools.cluster.autoscaler import Autoscaler, ask_underway
from pairsweep.orchestrator.pools.cluster.join import connected
from pairsweep.orchestrator.pools.cluster.lacks import Lacks
from pairsweep.orchestrator.pools.cluster.needs import Needs
from pairsweep.orchestrator.pools.cluster.node import FROZEN_AFTER, Node
from pairsweep.orchestrator.pools.cluster.node_actor import NodeActor
from pairsweep.orchestrator.pools.cluster.shipment import Shipment
from pairsweep.orchestrator.pools.ray.pool import ActorPool, actor_class, death
from pairsweep.workers.spec.job import Job
from pairsweep.workers.spec.layout import Batch
from pairsweep.workers.spec.text import counted

if TYPE_CHECKING:
    from pairsweep.orchestrator.plan.model import Plan

# Without --workers, ask for twice what there is, and at least this many more.
_FIRST_DEMAND = 64
# An idle actor keeps its node from scaling down.
_IDLE_BEATS = 30
_WAITING_NOTICE_BEATS = 5


def _logs_folder() -> Path:
    import ray

    return Path(ray.get_runtime_context().get_temp_dir(), "session_latest", "logs")


class ClusterPool(ActorPool):
    """All its state belongs to the scheduler's thread. Ray's callbacks only leave it chores."""

    def __init__(self, address: str, workers: int | None) -> None:
        super().__init__()
        self._workers = workers
        self._exits = ExitStack()
        self._exits.enter_context(connected(address))
        self._chores: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._nodes: dict[str, Node] = {}
        self._node_of: dict[int, Node] = {}
        self._unstarted: set[int] = set()
        self._barred: set[str] = set()
        self._unfit: dict[str, str] = {}
        self._next_beat = 0.0
        self._beats_without_slots = 0

    def prepare(self, plan: "Plan", job: Job) -> None:
        self._shipment = Shipment(plan, job)
        self._needs = Needs(job, self._shipment.variables.secrets)
        self._lacks = Lacks(job, self._shipment.manifest, self._needs)

    def start(self, job: Job) -> None:
        self.notices.append(self._shipment.manifest.describe(job.home))
        self._chunks = self._shipment.upload()
        self._node_class = actor_class(NodeActor, num_cpus=0, max_concurrency=3)
        self._autoscaler = Autoscaler(_logs_folder(), job.cpus)
        super().start(self._shipment.job)

    def capacity(self, useful: int) -> int:
        while not self._chores.empty():
            self._chores.get()()
        if monotonic() >= self._next_beat:
            self._next_beat = monotonic() + 1
            self._beat()
        self._tend_nodes()
        self._reap()
        placed = len(self._node_of)
        return min(useful, self._workers or min(placed + max(placed, _FIRST_DEMAND), MAX_CLUSTER_WORKERS))

    def add(self, slot: int) -> None:
        avoid = {"ray.io/node-id": f"!in({','.join(sorted(self._barred))})"} if self._barred else None
        actor = self._slot_class.options(label_selector=avoid).remote(slot, os.getcwd())
        self._actors[slot] = actor
        self._unstarted.add(slot)
        located = actor.locate.remote().future()
        located.add_done_callback(lambda done: self._chores.put(partial(self._landed, slot, actor, done)))

    def submit(self, slot: int, batch: Batch) -> None:
        self._await(slot, self._perform(slot, batch), partial(self._hear, self._node_of[slot]))

    def remove(self, slot: int) -> None:
        import ray

        actor = self._actors.pop(slot)
        node = self._node_of.pop(slot, None)
        if node and node.slots.pop(slot, None) and node.state != "frozen" and slot not in self._unstarted:
            self._release(actor)
        else:
            ray.kill(actor)
        self._unstarted.discard(slot)

    def close(self) -> None:
        with self._exits:
            for node in self._nodes.values():
                if node.state == "ready":
                    self._release(node.actor)
            super().close()

    def _landed(self, slot: int, actor: Any, located: Future[tuple[str, int]]) -> None:
        if self._actors.get(slot) is not actor:
            return
        if error := located.exception():
            self.events.put(Voided(slot, death(error)))
            return
        identity, pid = located.result()
        if identity in self._barred:
            self._place_again(slot)
            return
        if identity not in self._nodes:
            self._nodes[identity] = Node(identity, self._node_class, self._needs, self._chunks)
        self._node_of[slot] = node = self._nodes[identity]
        node.slots[slot] = pid

    def _place_again(self, slot: int) -> None:
        self.remove(slot)
        self.add(slot)

    def _tend_nodes(self) -> None:
        for identity, node in list(self._nodes.items()):
            node.advance()
            state = node.state
            if state == "unfit":
                self._unfit[identity] = f"node {node.name} cannot run this sweep: {node.fault}"
                self.notices.append(f"Node {node.name} is left out: {node.fault}")
            if state in ("unfit", "dead") or (state == "frozen" and identity not in self._barred):
                self._evacuate(node)
            if state in ("unfit", "dead") or (state != "frozen" and node.idle_beats > _IDLE_BEATS):
                self._release(self._nodes.pop(identity).actor)
            elif state == "ready":
                for slot in self._unstarted.intersection(node.slots):
                    self._start_slot(slot, node)
        barred = self._unfit.keys() | {identity for identity, node in self._nodes.items() if node.state == "frozen"}
        if barred != self._barred:
            self._barred = barred
            for slot in self._unstarted - self._node_of.keys():
                self._place_again(slot)

    def _start_slot(self, slot: int, node: Node) -> None:
        assert node.depot
        self._unstarted.remove(slot)
        call = self._actors[slot].start.remote(
            self._job,
            node.name,
            self._shipment.variables.values,
            node.depot,
            **self._shipment.paths(node.depot),
        )
        self._await(slot, call, partial(self._hear_start, node))

    def _evacuate(self, node: Node) -> None:
        reason = {"frozen": "did not answer", "dead": "was lost"}.get(node.state)
        if reason and node.slots:
            self.notices.append(f"Node {node.name} {reason}. Its work is being run again.")
        for slot in list(node.slots):
            self.events.put(Voided(slot, f"node {node.name} {reason or 'cannot run this sweep'}"))

    def _hear_start(self, node: Node, event: Event) -> None:
        if isinstance(event, Halted):
            # It loaded on the head, so the node is to blame.
            self._chores.put(partial(self._condemn, node, event.reason.replace(node.depot or "", "")))
        else:
            self.events.put(event)

    def _hear(self, node: Node, event: Event) -> None:
        """Runs on Ray's thread. What a node lacked must not be booked as a policy's failure."""
        assert node.depot
        if isinstance(event, Finished):
            if lacking := self._lacks.of_node(event.result.sightings, node):
                self._chores.put(partial(self._condemn, node, lacking))
                return
            try:
                sightings = self._lacks.as_on_driver(event.result.sightings, node)
                event = replace(event, result=replace(event.result, sightings=sightings))
            except (Stopped, OSError) as error:
                event = Halted(event.slot, str(error))
        if isinstance(event, Halted):
            event = Halted(event.slot, f"on node {node.name}, {event.reason.replace(node.depot, '')}")
        self.events.put(event)

    def _condemn(self, node: Node, fault: str) -> None:
        node.fault = node.fault or fault

    def _beat(self) -> None:
        for node in self._nodes.values():
            for slot in node.beat():
                del node.slots[slot]
                self.events.put(Voided(slot, f"its actor was frozen for {FROZEN_AFTER} s"))
        working = any(node.slots and node.state != "frozen" for node in self._nodes.values())
        self._beats_without_slots = 0 if working else self._beats_without_slots + 1
        self.notices.extend(self._autoscaler.beat())
        if working:
            self._autoscaler.note_node()
        else:
            self._wait_for_nodes()

    def _wait_for_nodes(self) -> None:
        """Say why no slot works, and raise `Stopped` if none will."""
        import ray

        needed = self._shipment.job.cpus
        cpus = {node["NodeID"]: node["Resources"].get("CPU", 0) for node in ray.nodes() if node["Alive"]}
        large = {identity for identity, count in cpus.items() if count >= needed}
        # An autoscaler would only bring more of the same.
        if large and large <= self._unfit.keys():
            raise Stopped(self._unfit[min(large)])
        if large:
            self._autoscaler.note_node()
        elif reason := self._autoscaler.note_no_node(ask_underway()):
            raise Stopped(reason)
        if self._beats_without_slots == _WAITING_NOTICE_BEATS:
            seen = "those it has are busy or still starting" if large else "it has no such node yet"
            self.notices.append(f"Waiting for the cluster to offer a node with {counted(needed, 'free CPU')}: {seen}.")
            if crash := self._autoscaler.crash():
                self.notices.append(f"The autoscaler may have crashed: {crash}")
