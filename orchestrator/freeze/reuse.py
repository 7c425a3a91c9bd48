"""Choosing the earlier runs whose rollouts can stand for a policy's. Scores play no part: the newest match wins."""

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pairsweep.orchestrator.errors import PairsweepError
from pairsweep.orchestrator.freeze.programs.command_lines import MAX_INPUTS
from pairsweep.orchestrator.notices import notice
from pairsweep.orchestrator.plan.arrangement import arrange
from pairsweep.orchestrator.plan.model import Plan
from pairsweep.orchestrator.store.partitions import read_rows
from pairsweep.orchestrator.store.run import Run
from pairsweep.workers.rows.columns import to_numpy
from pairsweep.workers.spec.job import Problem
from pairsweep.workers.spec.text import one_line
from pairsweep.workers.spec.words import input_path
from pairsweep.workers.system.machine import usable_cores


def with_reuse(plan: Plan, places: Sequence[Path], unknown: Collection[str]) -> Plan:
    """`places` are runs or folders of runs. The policies in `unknown` have no fingerprint to go by."""
    wanted: list[str] = []
    digests = set()
    for policy, digest in zip(plan.tasks.policies, plan.code.policies, strict=True):
        # Twins must not share rows, or their noise would vanish.
        if digest not in digests and policy.name not in (*unknown, *wanted[-1:]):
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
    """For each of these policies that `earlier` ran in full: its lanes, each with the lane there that equals it."""
    if _machine(plan) != _machine(earlier) or "cluster" in (plan.environment.pool, earlier.environment.pool):
        return {}
    if not set(plan.code.problems) <= set(earlier.code.problems):
        return {}
    theirs = {key: lane for lane, key in reversed(list(enumerate(_lane_keys(earlier))))}
    found: dict[str, dict[int, int]] = {name: {} for name in names}
    for lane, key in enumerate(_lane_keys(plan)):
        if (name := plan.tasks.lanes[lane].policy.name) in found:
            found[name][lane] = theirs.get(key, -1)
    return {name: lanes for name, lanes in found.items() if -1 not in lanes.values()}


def _machine(plan: Plan) -> tuple[Any, ...]:
    e = plan.environment
    # More workers than cores slow every rollout down.
    crowd = max(e.workers or 1, usable_cores())
    return e.node, e.cpu_model, e.system, e.architecture, e.python, e.packages, crowd


def _inputs(plan: Plan, problem: Problem) -> tuple[str | None, ...]:
    """Which seed has which input. A problem's digest knows only their contents."""
    if not problem.input:
        return ()
    code, home = plan.code, str(plan.code.home)
    digests = {os.path.join(code.project, name): digest for name, digest in code.watched.items()}
    seeds = sorted(plan.tasks.seeds.values[:MAX_INPUTS])
    return tuple(digests.get(input_path(problem, home, seed)) for seed in seeds)


def _lane_keys(plan: Plan) -> Iterator[tuple[Any, ...]]:
    code, limit = plan.code, plan.sweep.memory_limit
    problems = [(own, _inputs(plan, problem)) for own, problem in zip(code.problems, plan.tasks.problems, strict=True)]
    for key, lane in zip(plan.tasks.lane_keys, plan.tasks.lanes, strict=True):
        budget = lane.budget and replace(lane.budget, text="")
        # A digest leaves out the name of an installed module.
        module = lane.policy.target if ".py:" not in lane.policy.target else None
        yield code.policies[key.policy], module, problems[key.problem], budget, key.deadline, limit


def _runs(places: Sequence[Path]) -> list[Run]:
    runs = []
    files = (file for place in places for file in (place / "plan.json", *place.glob("*/plan.json")))
    for path in {file.parent.resolve() for file in files}:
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
    for rows in read_rows(run.rollouts, ("seed", "lane")):
        wanted = seed_positions(plan, to_numpy(rows["seed"])) >= 0
        counts += np.bincount(to_numpy(rows["lane"])[wanted], minlength=len(counts))
    return counts == len(plan.tasks.seeds.values)
