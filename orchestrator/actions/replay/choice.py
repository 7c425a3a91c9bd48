"""Which of a run's rollouts the user means, and what the run stored for it."""

import os
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.store.run import Run
from pairsweep.workers.rows.columns import to_numpy
from pairsweep.workers.spec.job import Lane
from pairsweep.workers.spec.text import suggestion

_COLUMNS = ("lane", "seed", "status", "score", "score_remainder", "fail_reason", "labels")


def coordinates(lane: Lane) -> dict[str, str | None]:
    """What tells a lane from the others, by the option that chooses it."""
    checkpoint = lane.policy.checkpoint
    return {
        "policy": lane.policy.name,
        "problem": lane.problem.name,
        "budget": lane.budget.text if lane.budget else None,
        "checkpoint": checkpoint and os.path.normpath(checkpoint),
    }


@dataclass(frozen=True)
class Choice:
    policy: str
    problem: str | None = None
    budget: str | None = None
    checkpoint: str | None = None

    def lanes(self, lanes: tuple[Lane, ...]) -> list[int]:
        """The lane meant. A timed baseline may have it several times, once in each block."""
        left = {index: coordinates(lane) for index, lane in enumerate(lanes)}
        wanted = vars(self) | {"checkpoint": self.checkpoint and os.path.normpath(self.checkpoint)}
        for name, value in wanted.items():
            known = list(dict.fromkeys(found[name] or "" for found in left.values()))
            if value is None and len(known) > 1:
                raise BadInput(f"say which --{name} to replay. {suggestion('', known)}")
            if value is not None and value not in known:
                hint = suggestion(value, known) if any(known) else f"Leave out --{name}."
                raise BadInput(f'this run has no {name} "{value}". {hint}')
            left = {index: found for index, found in left.items() if value in (None, found[name])}
        return list(left)

    def pair(self, other: str, lanes: tuple[Lane, ...]) -> list["Choice"]:
        """This choice, and the same for another policy.

        Where that has checkpoints too, it takes the one of the same training run and step, or else its last.
        """
        own = lanes[self.lanes(lanes)[0]]
        mine = own.policy
        theirs = [lane.policy for lane in lanes if (lane.policy.name, lane.problem.name) == (other, own.problem.name)]
        alike = (p for p in theirs if (p.training_run, p.training_step) == (mine.training_run, mine.training_step))
        match = next(alike, theirs[-1] if theirs else mine)
        return [self, replace(self, policy=other, checkpoint=match.checkpoint)]


def stored_rows(run: Run, lanes: list[int], seed: int) -> list[dict[str, Any]]:
    rows = []
    for batch in run.folder.read_rows(_COLUMNS):
        for index in np.flatnonzero(to_numpy(batch["seed"]) == seed).tolist():
            if batch["lane"][index].as_py() in lanes:
                rows += batch.slice(index, 1).to_pylist()
    return rows
