"""Trying each policy on a few seeds through a real slot, and timing it."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from statistics import fmean
from typing import Any

from pairsweep.orchestrator.actions.replay.choice import coordinates
from pairsweep.orchestrator.actions.replay.rerun import outcome, same_outcome
from pairsweep.orchestrator.text import duration
from pairsweep.workers.host.messages import Finding
from pairsweep.workers.slot.slot import Slot
from pairsweep.workers.spec.job import Job, Lane
from pairsweep.workers.spec.layout import Batch
from pairsweep.workers.spec.text import counted

# A lane begins no new seed after this long.
_LANE_SECONDS = 0.5
_REPEATS = 3


def _family(lane: Lane) -> tuple[Any, ...]:
    return lane.policy.grid or lane.policy.name, lane.problem.name, lane.budget


class Trials:
    """The first and last point of a grid, or checkpoint of a family, stand for the rest."""

    def __init__(self, job: Job, seeds: Sequence[int]) -> None:
        self._families: dict[tuple[Any, ...], list[int]] = {}
        for index, lane in enumerate(job.lanes):
            self._families.setdefault(_family(lane), []).append(index)
        self._planned = len(job.layout.seeds)
        self._seeds = seeds
        # A stage for each lane, so that a lane's seeds are consecutive tasks.
        self._job = replace(job, layout=job.layout.only(seeds))
        # Of one worker's time, for the whole sweep.
        self.seconds = 0.0

    def findings(self, skipped: set[str | None]) -> Iterator[Finding]:
        """Raises `SetupFault` or `Lost`. Problems that are `skipped` have faults of their own."""
        lanes = self._job.lanes
        # A second slot has processes of its own, so it also shows what differs from one import to the next.
        with closing(Slot(self._job, "", os.environ)) as first, closing(Slot(self._job, "", os.environ)) as second:
            for (_, problem, _), members in self._families.items():
                if problem in skipped:
                    continue
                costs = []
                for index in {str(coordinates(lanes[i])): i for i in (members[0], members[-1])}.values():
                    start = index * len(self._seeds)
                    result = first.run(Batch(start, start + len(self._seeds), seconds=_LANE_SECONDS))
                    rows = result.rows.to_pylist()
                    costs.append(_share(rows) if lanes[index].batch else _cost(rows, result.seconds))
                    yield self._judge(lanes[index], rows, costs[-1], second, start)
                self.seconds += fmean(costs) * len(members) * self._planned

    def _judge(self, lane: Lane, rows: list[dict[str, Any]], cost: float, slot: Slot, start: int) -> Finding:
        subject = "policies." + ", ".join(word for word in coordinates(lane).values() if word)
        if failed := [row for row in rows if row["status"] != "ok"]:
            row = failed[0]
            share = f"{len(failed)} of {counted(len(rows), 'rollout')} failed"
            details = row["traceback"] or (row["stderr"] or b"")[-1000:].decode(errors="replace")
            return Finding("fault", subject, f"{share}. Seed {row['seed']}: {outcome(row)}\n{details}".strip())
        if not lane.timed and (text := _unrepeated(rows, slot, start)):
            if lane.policy.traits.runs_in_child:  # it may well run by the clock
                return Finding("warning", subject, f"{text} Unless it runs by the clock, seed it from {{seed}}.")
            mend = "Draw from the seed or ctx.rng, and keep nothing in globals from one rollout to the next."
            return Finding("fault", subject, f"{text} {mend}")
        if warning := _warning(lane, rows):
            return Finding("warning", subject, warning)
        repeats = "" if lane.timed else ", and repeats"
        return Finding("ok", subject, f"ran {counted(len(rows), 'seed')} in {duration(cost)} each{repeats}")


def _share(rows: list[dict[str, Any]]) -> float:
    """Seconds for each rollout of a cohort, whose rows all start at once."""
    return fmean(row["elapsed_ms"] or 0 for row in rows) / 1e3


def _cost(rows: list[dict[str, Any]], seconds: float) -> float:
    """Seconds from one rollout's start to the next, leaving out the first, which warms caches."""
    starts = [row["started_at"] for row in rows[1:] if row["started_at"]]
    return (starts[-1] - starts[0]) / (len(starts) - 1) if len(starts) > 2 else seconds / len(rows)


def _unrepeated(rows: list[dict[str, Any]], slot: Slot, start: int) -> str | None:
    # Backwards, so that each follows other rollouts than it did before. Quick ones are all tried.
    quick = sum(row["elapsed_ms"] for row in rows) < 100
    for position in reversed(range(len(rows) if quick else min(len(rows), _REPEATS))):
        task = start + position
        row = rows[position]
        again = slot.run(Batch(task, task + 1)).rows.to_pylist()[0]
        if not same_outcome(row, again):
            return f"the same seed does not repeat: seed {row['seed']} gave {outcome(row)}, then {outcome(again)}."
    return None


def _warning(lane: Lane, rows: list[dict[str, Any]]) -> str | None:
    outside = sum(dict(row["metrics"] or ()).get("unbudgeted_transitions", 0) for row in rows)
    total = sum(row["transitions"] or 0 for row in rows)
    if outside > total / 2:
        return f"{outside / total:.0%} of its ctx.step calls are outside ctx.simulations(), so the budget misses them."
    if replaced := sum(row["invalid_actions"] or 0 for row in rows):
        return f"{counted(replaced, 'illegal action')} in {counted(len(rows), 'rollout')}."
    if not lane.policy.traits.plays_in_world and len(rows) >= 10 and len({row["score"] for row in rows}) == 1:
        return f"all {len(rows)} seeds gave the same score. Does it use its seed?"
    return None
