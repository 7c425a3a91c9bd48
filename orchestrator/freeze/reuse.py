"""Choosing the earlier runs whose rollouts can stand for a policy's. Scores play no part: the newest match wins."""

import os
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from pairsweep.orchestrator.errors import PairsweepError
from pairsweep.orchestrator.notices import notice
from pairsweep.orchestrator.plan.arrangement import arrange
from pairsweep.orchestrator.plan.identity import input_digests, lane_ids
from pairsweep.orchestrator.plan.model import Plan
from pairsweep.orchestrator.store.folder import RunFolder
from pairsweep.orchestrator.store.run import Run
from pairsweep.workers.rows.columns import to_numpy
from pairsweep.workers.spec.text import one_line
from pairsweep.workers.system.machine import usable_cores


def with_reuse(plan: Plan, places: Sequence[Path]) -> Plan:
    """Mark the policies whose rollouts can be copied from `places`, which are runs or folders of runs."""
    wanted: list[str] = []
    digests = set()
    for policy, digest in zip(plan.tasks.policies, plan.code.policies, strict=True):
        # Twins must not share rows, or their noise would vanish.
        if digest not in digests and policy.name not in (*plan.code.opaque, *wanted[-1:]):
            wanted.append(policy.name)
        digests.add(digest)
    reused: dict[str, str] = {}
    for run in _runs(places):
        matches = {name: lanes for name, lanes in matching_lanes(plan, run.plan, wanted).items() if name not in reused}
        if matches:
            with suppress(PairsweepError):
                finished = _finished(run, plan)
                names = [name for name, lanes in matches.items() if finished[list(lanes.values())].all()]
                reused |= dict.fromkeys(names, os.path.relpath(run.path.resolve(), plan.code.home))
    for path in dict.fromkeys(reused.values()):
        names = [name for name in reused if reused[name] == path]
        notice(one_line(f"Reusing {', '.join(names) if len(names) < 4 else f'{len(names)} policies'} from {path}"))
    if not reused:
        notice("Nothing to reuse: no earlier run has these seeds with the same code, inputs, limits and machine.")
        return plan
    tasks = arrange(plan.sweep, plan.tasks.policies, plan.tasks.seed_set, apart=reused)
    return plan.model_copy(update={"tasks": tasks, "reused": reused})


def matching_lanes(plan: Plan, earlier: Plan, names: Collection[str]) -> dict[str, dict[int, int]]:
    """For each of these policies that `earlier` also has: its lanes, each with the lane there that equals it."""
    if _machine(plan) != _machine(earlier) or "cluster" in (plan.environment.pool, earlier.environment.pool):
        return {}
    if not set(plan.code.problems) <= set(earlier.code.problems):
        return {}
    seeds = plan.tasks.seeds.values
    for problem in plan.tasks.problems:
        if input_digests(plan, problem, seeds) != input_digests(earlier, problem, seeds):
            return {}
    theirs = {identity: lane for lane, identity in reversed(list(enumerate(lane_ids(earlier))))}
    matches: dict[str, dict[int, int]] = {name: {} for name in names}
    for lane, identity in enumerate(lane_ids(plan)):
        name = plan.tasks.lanes[lane].policy.name
        if name in matches:
            matches[name][lane] = theirs.get(identity, -1)
    return {name: lanes for name, lanes in matches.items() if -1 not in lanes.values()}


def _machine(plan: Plan) -> tuple[Any, ...]:
    e = plan.environment
    # More workers than cores slow every rollout down.
    crowd = max(e.workers or 1, usable_cores())
    return e.node, e.cpu_model, e.system, e.architecture, e.python, e.packages, crowd


def _runs(places: Sequence[Path]) -> list[Run]:
    runs = []
    for path in {folder.path.resolve() for place in places for folder in RunFolder.find(place)}:
        with suppress(PairsweepError, OSError):
            runs.append(Run.open(path))
    return sorted(runs, key=lambda run: -run.plan.created)


def seed_positions(plan: Plan, seeds: np.ndarray) -> np.ndarray:
    """Where each seed is in the plan's order, or -1."""
    own = plan.tasks.seeds.values
    if isinstance(own, range):
        return np.where((seeds >= own.start) & (seeds < own.stop), seeds - own.start, -1)
    order = np.argsort(own)
    places = order[np.searchsorted(own, seeds, sorter=order).clip(max=len(own) - 1)]
    return np.where(np.asarray(own)[places] == seeds, places, -1)


def _finished(run: Run, plan: Plan) -> np.ndarray:
    """For each of the run's lanes, whether it has a row for every seed of the plan."""
    counts = np.zeros(len(run.plan.tasks.lanes), np.int64)
    for rows in run.folder.read_rows(("seed", "lane")):
        wanted = seed_positions(plan, to_numpy(rows["seed"])) >= 0
        counts += np.bincount(to_numpy(rows["lane"])[wanted], minlength=len(counts))
    return counts == len(plan.tasks.seeds.values)
