"""Trying each meeting of a match on a few seeds through a real slot, and timing it."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from statistics import fmean
from typing import Any

from pairsweep.orchestrator.actions.replay.games import game_digest, game_outcome
from pairsweep.orchestrator.text import duration
from pairsweep.workers.host.messages import Finding
from pairsweep.workers.slot.slot import Slot
from pairsweep.workers.spec.job import Job, Lane
from pairsweep.workers.spec.layout import Batch, Layout
from pairsweep.workers.spec.matches import same_game
from pairsweep.workers.spec.text import counted

# A meeting begins no new pair after this long, once it has played the fewest.
_MEETING_SECONDS = 1.0
_FEWEST_PAIRS = 3
_BLOCK = 4

Rows = list[dict[str, Any]]


def _family(lanes: Sequence[Lane]) -> tuple[Any, ...]:
    return tuple((lane.policy.grid or lane.policy.name, lane.problem.name, lane.budget) for lane in lanes)


class MatchTrials:
    """The first and last point of a grid, or checkpoint of a family, stand for the rest."""

    def __init__(self, job: Job, seeds: Sequence[int]) -> None:
        self._families: dict[tuple[Any, ...], list[int]] = {}
        for first in range(0, len(job.lanes), _BLOCK):
            self._families.setdefault(_family(job.lanes[first : first + 2]), []).append(first)
        self._planned = len(job.layout.seeds)
        self._seeds = seeds
        # A stage for each meeting, so that its seeds are consecutive tasks.
        self._job = replace(job, layout=Layout(seeds, [[_BLOCK]] * (len(job.lanes) // _BLOCK), job.layout.timed))
        # Of one worker's time, for the whole sweep.
        self.seconds = 0.0

    def findings(self, skipped: set[str | None]) -> Iterator[Finding]:
        """Raises `SetupFault` or `Lost`. Problems that are `skipped` have faults of their own."""
        with closing(Slot(self._job, "", os.environ)) as slot, closing(Slot(self._job, "", os.environ)) as second:
            for members in self._families.values():
                if self._job.lanes[members[0]].problem.name in skipped:
                    continue
                costs = []
                for first in dict.fromkeys((members[0], members[-1])):
                    pairs, cost = self._try(slot, first)
                    costs.append(cost)
                    yield from self._judge(first, pairs, cost, second)
                self.seconds += fmean(costs) * len(members) * self._planned

    def _play(self, slot: Slot, first: int, position: int) -> tuple[Rows, float]:
        start = first * len(self._seeds) + position * _BLOCK
        result = slot.run(Batch(start, start + _BLOCK))
        return sorted(result.rows.to_pylist(), key=lambda row: row["lane"]), result.seconds

    def _try(self, slot: Slot, first: int) -> tuple[list[Rows], float]:
        """Some pairs, and the seconds of each but the first, which loads the bots."""
        pairs = []
        seconds: list[float] = []
        for position in range(len(self._seeds)):
            rows, took = self._play(slot, first, position)
            pairs.append(rows)
            seconds.append(took)
            if any(row["status"] != "ok" for row in rows):
                break
            if len(pairs) >= _FEWEST_PAIRS and sum(seconds) > _MEETING_SECONDS:
                break
        return pairs, fmean(seconds[1:] or seconds)

    def _judge(self, first: int, pairs: list[Rows], cost: float, second: Slot) -> Iterator[Finding]:
        bots = self._job.lanes[first : first + 2]
        if forfeits := _forfeits(pairs[-1]):
            yield from forfeits
            return
        subject = " against ".join(f"policies.{lane.policy.name}" for lane in bots)
        games = [tuple(map(game_digest, rows)) for rows in pairs]
        distinct = sum(not any(_alike(pair, other) for other in games[:at]) for at, pair in enumerate(games))
        is_timed = any(lane.timed for lane in bots)
        if not is_timed and not _alike(
            games[-1], tuple(map(game_digest, self._play(second, first, len(pairs) - 1)[0]))
        ):
            yield _unrepeated(subject, bots[0], pairs[-1][0]["seed"])
        elif len(games) > 1 and distinct <= len(games) / 2:
            mend = "Have the referee use {seed}" if bots[0].problem.referee else "Set opening_moves"
            seen = f"{counted(len(games), 'seed')} gave {counted(distinct, 'different pair')} of games"
            yield Finding("warning", subject, f"{seen}, and a repeat is no new evidence. {mend}, or give openings.")
        else:
            repeats = "" if is_timed else ", and repeats"
            yield Finding("ok", subject, f"played {counted(len(pairs), 'pair')} in {duration(cost)} each{repeats}")


def _alike(first: Sequence[str], second: Sequence[str]) -> bool:
    return all(map(same_game, first, second))


def _forfeits(rows: Rows) -> list[Finding]:
    findings = []
    for name, row in {row["policy"]: row for row in rows if row["status"] != "ok"}.items():
        details = row["traceback"] or (row["stderr"] or b"")[-1000:].decode(errors="replace")
        text = f"on seed {row['seed']} it {game_outcome(row)}\n{details}"
        findings.append(Finding("fault", f"policies.{name}", text.strip()))
    return findings


def _unrepeated(subject: str, lane: Lane, seed: int) -> Finding:
    text = f"the same seed does not repeat: seed {seed} gave other moves the second time."
    if lane.policy.traits.runs_in_child:
        return Finding("warning", subject, f"{text} Unless they run by the clock, seed all three from {{seed}}.")
    return Finding("fault", subject, f"{text} Draw from ctx.rng, and keep nothing in globals between games.")
