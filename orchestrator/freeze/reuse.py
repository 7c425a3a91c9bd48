"""Choosing the earlier rollouts that can stand for a plan's, seed by seed. Scores play no part: the newest wins."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pairsweep.orchestrator.errors import PairsweepError
from pairsweep.orchestrator.freeze.reads import RunReads
from pairsweep.orchestrator.freeze.rechecks import choose_rechecks, unrepeatable
from pairsweep.orchestrator.freeze.replays import unseen_change
from pairsweep.orchestrator.notices import notice
from pairsweep.orchestrator.plan.arrangement import arrange
from pairsweep.orchestrator.plan.identity import LaneId, input_digests, lane_ids
from pairsweep.orchestrator.plan.model import Copied, Plan
from pairsweep.orchestrator.plan.positions import seed_positions, seeds_at, spans_among
from pairsweep.orchestrator.store.folder import RunFolder
from pairsweep.orchestrator.store.run import Run
from pairsweep.orchestrator.text import listing
from pairsweep.workers.rows.columns import to_numpy
from pairsweep.workers.spec.layout import Integers
from pairsweep.workers.spec.text import counted, one_line
from pairsweep.workers.spec.variables import IGNORED
from pairsweep.workers.system.machine import usable_cores

_ANNOUNCED = 4
# With more policies than this, searching a plan for each takes longer than parsing it.
_SEARCHED = 20


@dataclass(frozen=True)
class _Offer:
    """The seeds on which an earlier run has every lane of some policies, by their positions in the plan."""

    run: Run
    policies: tuple[str, ...]
    # For each of their lanes, the lane there.
    lanes: dict[int, int]
    positions: Integers

    def without(self, taken: Integers) -> "_Offer":
        return _Offer(self.run, self.policies, self.lanes, np.setdiff1d(self.positions, taken, assume_unique=True))


def with_reuse(plan: Plan, places: Sequence[Path]) -> Plan:
    """Mark the rollouts that can be copied from `places`, which are runs or folders of runs."""
    mentions = _mentions(places, plan)
    offers = _without_unseen_changes(plan, _chosen(plan, mentions))
    if not offers:
        has = "kept its outputs on" if _keeps_outputs(plan) else "has"
        notice(f"Nothing to reuse: no earlier run {has} these seeds with the same code, inputs, limits and machine.")
        if mentions:
            with suppress(PairsweepError, OSError):
                _name_other_variables(plan, Run.open(mentions[0].path))
        return plan
    together = len(offers[0].lanes) == len(plan.tasks.lanes)
    reused = {name: _path(plan, offer.run) for offer in reversed(offers) for name in offer.policies}
    _announce(plan, offers)
    before = plan
    if not together:
        # They come last, each alone, so that the others stay paired with each other.
        tasks = arrange(plan.sweep, plan.tasks.policies, plan.tasks.seed_set, apart=reused)
        plan = plan.model_copy(update={"tasks": tasks.model_copy(update={"cases": plan.tasks.cases})})
    copies = [_copied(offer, before, plan) for offer in offers]
    clocked = _known_to_vary(before, offers)
    plan = plan.model_copy(update={"reused": reused, "copies": copies, "copied_together": together, "clocked": clocked})
    return plan.model_copy(update={"rechecks": choose_rechecks(plan, [offer.run for offer in offers])})


def _without_unseen_changes(plan: Plan, offers: list[_Offer]) -> list[_Offer]:
    """The offers whose policies still repeat themselves. The points of a grid are checked together."""
    groups = defaultdict(list)
    for offer in offers:
        groups[offer.run.path, plan.tasks.lanes[min(offer.lanes)].policy.place].append(offer)
    dropped: set[int] = set()
    for group in groups.values():
        if change := unseen_change(group[0].run, {lane for offer in group for lane in offer.lanes.values()}):
            notice(change.partition("\n")[0])
            dropped.update(map(id, group))
    return [offer for offer in offers if id(offer) not in dropped]


def _name_other_variables(plan: Plan, run: Run) -> None:
    """Say which variables stand in the way of a run with the same code, since a new shell changes them unseen."""
    matches = _matching_lanes(plan, run.plan, _wanted(plan))
    if names := RunReads(run).other_variables(lane for lanes in matches.values() for lane in lanes.values()):
        changed = f"{listing([f'${name}' for name in sorted(names)])} changed since {_path(plan, run)}."
        notice(one_line(f"{changed} List variables that cannot change a score in {IGNORED}."))


def _announce(plan: Plan, offers: list[_Offer]) -> None:
    for offer in offers[:_ANNOUNCED]:
        what = f"{counted(len(offer.positions), 'seed')} of {listing(offer.policies)}"
        notice(one_line(f"Reusing {what} from {_path(plan, offer.run)}"))
    if rest := offers[_ANNOUNCED:]:
        notice(f"Reusing {counted(sum(len(offer.positions) * len(offer.lanes) for offer in rest), 'more rollout')}")


def _chosen(plan: Plan, mentions: list["_Mention"]) -> list[_Offer]:
    """Whole seeds of runs that had just these lanes, unless taking each policy by itself saves more."""
    seeds = len(plan.tasks.seeds.values)
    names = tuple(_lanes_by_policy(plan))
    whole = _Cover()
    single = {name: _Cover() for name in _wanted(plan)}
    for _, path, policies in mentions:
        lacking = [name for name, cover in single.items() if name in policies and len(cover.taken) < seeds]
        may_be_alike = len(policies) == len(names) and len(whole.taken) < seeds
        with suppress(PairsweepError, OSError):
            if not (run := _comparable_run(plan, path) if lacking or may_be_alike else None):
                continue
            if may_be_alike and _is_alike(plan, run.plan):
                whole.add(_offers(plan, run, {names: dict(enumerate(range(len(plan.tasks.lanes))))}))
            for offer in _offers(plan, run, _matching_lanes(plan, run.plan, lacking)):
                single[offer.policies[0]].add([offer])
    return _fuller(whole, list(single.values()))


def _fuller(whole: "_Cover", single: list["_Cover"]) -> list[_Offer]:
    if whole.offers and all(len(cover.taken) <= len(whole.taken) for cover in single):
        return whole.offers
    return [offer for cover in single for offer in cover.offers]


def _comparable_run(plan: Plan, path: Path) -> Run | None:
    run = Run.open(path)
    return run if _same_setting(plan, run.plan) else None


class _Cover:
    """Offers that do not overlap, where the first to have a seed keeps it."""

    def __init__(self) -> None:
        self.offers: list[_Offer] = []
        self.taken = np.empty(0, np.int64)

    def add(self, offers: list[_Offer]) -> None:
        for offer in offers:
            rest = offer.without(self.taken)
            if len(rest.positions):
                self.offers.append(rest)
                self.taken = np.concatenate([self.taken, rest.positions])


def _wanted(plan: Plan) -> list[str]:
    """The policies that may be copied by themselves. Twins must not share rows, or their noise would vanish."""
    if plan.tasks.is_match:  # a game is both bots' work
        return []
    wanted = {}
    digests = set()
    for policy, digest in zip(plan.tasks.policies, plan.code.policies, strict=True):
        if digest not in digests and policy.name not in plan.code.opaque:
            wanted[policy.name] = True
        digests.add(digest)
    return list(wanted)


def _is_alike(plan: Plan, earlier: Plan) -> bool:
    """Whether an earlier plan had the same lanes, and ran them beside each other."""
    if plan.code.opaque or (earlier.reused and not earlier.copied_together):
        return False
    return plan.tasks.pairings == earlier.tasks.pairings and lane_ids(plan) == lane_ids(earlier)


def _lanes_by_policy(plan: Plan) -> dict[str, list[int]]:
    lanes = defaultdict(list)
    for index, lane in enumerate(plan.tasks.lanes):
        lanes[lane.policy.name].append(index)
    return lanes


def _matching_lanes(plan: Plan, earlier: Plan, names: list[str]) -> dict[tuple[str, ...], dict[int, int]]:
    """For each of these policies that `earlier` also has: its lanes, each with the lane there that equals it."""
    theirs: dict[LaneId, int] = {identity: lane for lane, identity in reversed(list(enumerate(lane_ids(earlier))))}
    ours = lane_ids(plan)
    lanes = _lanes_by_policy(plan)
    matches = {name: {lane: theirs.get(ours[lane], -1) for lane in lanes[name]} for name in names}
    return {(name,): own for name, own in matches.items() if -1 not in own.values()}


def _offers(plan: Plan, run: Run, matches: dict[tuple[str, ...], dict[int, int]]) -> list[_Offer]:
    if not matches:
        return []
    reads = RunReads(run)
    finished = _finished(run, plan)
    offers = []
    for names, lanes in matches.items():
        if all(reads.reusable(theirs, plan, ours) for ours, theirs in lanes.items()):
            own = set(lanes.values())
            positions, counts = np.unique(np.concatenate([finished(lane) for lane in own]), return_counts=True)
            offers.append(_Offer(run, names, lanes, positions[counts == len(own)]))
    return offers


def _finished(run: Run, plan: Plan) -> Callable[[int], Integers]:
    """A function from one of the run's lanes to the plan's positions for which it has a row, of the same input."""
    lane, seed = lanes_and_seeds(run)
    position = seed_positions(plan, seed)
    usable = np.isin(position, _with_same_input(plan, run.plan, np.unique(position[position >= 0])))
    order = np.argsort(lane[usable], kind="stable")
    lane = lane[usable][order]
    position = position[usable][order]
    return lambda wanted: position[lane.searchsorted(wanted) : lane.searchsorted(wanted, "right")]


def lanes_and_seeds(run: Run) -> tuple[Integers, Integers]:
    """The lane and the seed of each of a run's rows."""
    lanes = [np.empty(0, np.int64)]
    seeds = [np.empty(0, np.int64)]
    for rows in run.folder.read_rows(("seed", "lane")):
        lanes.append(to_numpy(rows["lane"]))
        seeds.append(to_numpy(rows["seed"]))
    return np.concatenate(lanes), np.concatenate(seeds)


def _with_same_input(plan: Plan, earlier: Plan, positions: Integers) -> Integers:
    for problem in plan.tasks.problems:
        if problem.input and len(positions):
            seeds = seeds_at(plan, positions).tolist()
            pairs = zip(input_digests(plan, problem, seeds), input_digests(earlier, problem, seeds), strict=True)
            # Past the limit on input files, every seed has the same one.
            positions = positions[np.resize([ours == theirs for ours, theirs in pairs], len(positions))]
    return positions


def _known_to_vary(plan: Plan, offers: list[_Offer]) -> list[str]:
    """The policies that have a time budget, or did not repeat themselves in a run that they are copied from."""
    found = {offer.run.path: unrepeatable(offer.run) for offer in {one.run.path: one for one in offers}.values()}
    names = set()
    for offer in offers:
        for ours, theirs in offer.lanes.items():
            lane = plan.tasks.lanes[ours]
            if lane.timed or offer.run.plan.tasks.lanes[theirs].policy.name in found[offer.run.path]:
                names.add(lane.policy.name)
    return sorted(names)


def _copied(offer: _Offer, before: Plan, plan: Plan) -> Copied:
    """An offer in the lanes of `plan`, which is `before` arranged anew."""
    lanes = offer.lanes
    if plan is not before:
        theirs = {before.tasks.lane_keys[ours]: lane for ours, lane in offer.lanes.items()}
        lanes = {ours: theirs[key] for ours, key in enumerate(plan.tasks.lane_keys) if key in theirs}
    seeds = spans_among(seeds_at(plan, offer.positions))
    return Copied(run=_path(plan, offer.run), id=offer.run.plan.id, lanes=lanes, seeds=seeds)


def _path(plan: Plan, run: Run) -> str:
    return os.path.relpath(run.path.resolve(), plan.code.home)


def _machine(plan: Plan) -> tuple[Any, ...]:
    e = plan.environment
    # More workers than cores slow every rollout down.
    crowd = max(e.workers or 1, usable_cores())
    return e.node, e.cpu_model, e.system, e.architecture, e.python, e.packages, crowd


class _Mention(NamedTuple):
    """A run whose plan has the identities of some of a plan's policies. Newer runs sort last."""

    created: float
    path: Path
    policies: set[str]


def _mentions(places: Sequence[Path], plan: Plan) -> list[_Mention]:
    """The newest first. Plans are only searched here, which is much quicker than parsing hundreds of them."""
    digests = [(policy.name, own.encode()) for policy, own in zip(plan.tasks.policies, plan.code.policies, strict=True)]
    mentions = []
    for path in {folder.path.resolve() for place in places for folder in RunFolder.find(place)}:
        with suppress(OSError):
            text = RunFolder(path).plan.read_bytes()
            created = re.search(rb'"created":\s*(\d+\.?\d*)', text)
            names = {name for name, own in digests if len(digests) > _SEARCHED or own in text}
            if created and names:
                mentions.append(_Mention(float(created[1]), path, names))
    return sorted(mentions, reverse=True)


def _same_setting(plan: Plan, earlier: Plan) -> bool:
    if _machine(plan) != _machine(earlier) or "cluster" in (plan.environment.pool, earlier.environment.pool):
        return False
    if _keeps_outputs(plan) and not _keeps_outputs(earlier):
        return False
    # A score may depend on the other seeds of its cohort.
    same_cohorts = plan.tasks.seeds.values == earlier.tasks.seeds.values and earlier.tasks.checks_batches
    if plan.tasks.layout.cohorts.any() and not same_cohorts:
        return False
    return set(plan.code.problems) <= set(earlier.code.problems)


def _keeps_outputs(plan: Plan) -> bool:
    return any(problem.keep_output == "all" for problem in plan.tasks.problems)
