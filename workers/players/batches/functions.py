"""Rollout functions that take an array of seeds, and return an array of scores."""

import reprlib
from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pairsweep.workers.players.base import Workplace
from pairsweep.workers.players.batches.base import CohortPlayer, Sheet
from pairsweep.workers.players.cases import with_seed_and_case
from pairsweep.workers.players.context import Context
from pairsweep.workers.players.meter import unmetered
from pairsweep.workers.players.signatures import context_name
from pairsweep.workers.rows.answer import COLUMNS
from pairsweep.workers.rows.board import SCORE, STATUS
from pairsweep.workers.spec.cases import case_for, short_seed
from pairsweep.workers.spec.faults import Failure, SetupFault, Status
from pairsweep.workers.spec.job import Lane

_CELLS = {"score": SCORE, **COLUMNS}
# From here on a float may not hold a whole number exactly.
_EXACT = 2**53


class VectorPlayer(CohortPlayer):
    def __init__(self, lane: Lane, workplace: Workplace, function: Any, params: dict[str, Any]) -> None:
        super().__init__(lane)
        self._lane = lane
        self._objective = workplace.job.objective
        self._cases = workplace.job.cases
        if self._cases:
            function = with_seed_and_case(function, params, lane.policy.target)
            params = params | {"case": None}
        self._function = function
        self._params = params
        self._context_name = context_name(function, params, lane.policy.target)
        if self._context_name and lane.budget:
            raise SetupFault(f'a batch has one ctx, which cannot count "{lane.budget.text}" for each of its rollouts.')

    def prepare_group(self, sheet: Sheet, group: range, policy_seed: int) -> None:
        self._keywords = deepcopy(self._params)
        self._seeds = sheet.seeds[group.start : group.stop].copy()
        if self._cases:
            self._keywords["case"] = [case_for(self._cases, seed) for seed in self._seeds.tolist()]
            self._seeds = np.array(list(map(short_seed, self._seeds.tolist())))
        if self._context_name:
            ctx = Context(self._lane, unmetered(self._lane), policy_seed, self._objective)
            self._keywords[self._context_name] = ctx

    def play_group(self, sheet: Sheet, group: range) -> None:
        answer = self._function(self._seeds, **self._keywords)
        columns = _columns(answer, len(group))
        rows = sheet.rows[group.start : group.stop]
        # Only rows that fail, or have more than the fixed columns, are handled one by one.
        plain = np.ones(len(group), dtype=bool)
        for name, values in columns.items():
            if name in _CELLS and values.dtype.kind in "biuf":
                numbers = values.astype(float)
                plain &= np.abs(numbers) < _EXACT
                rows[:, _CELLS[name]] = numbers
            else:
                plain[:] = False
        rows[:, STATUS] = Status.ok
        others = np.flatnonzero(~plain)
        rows[others] = np.nan
        for offset in others.tolist():
            sheet.record(group[offset], {name: values.item(offset) for name, values in columns.items()})


def _columns(answer: Any, count: int) -> dict[Any, NDArray[Any]]:
    """An array for each key of the answer. Beside the scores, a single value stands for every row."""
    named = answer if isinstance(answer, Mapping) else {"score": answer}
    if "score" not in named:
        raise Failure(Status.invalid, f'returned a dict without "score": {reprlib.repr(list(named))}')
    columns = {}
    for name, value in named.items():
        values = np.asarray(value)
        if values.shape != (count,) and (values.ndim or name == "score"):
            found = f'returned "{name}" with the shape {values.shape}, not {(count,)}'
            raise Failure(Status.invalid, f"{found}. With batch, it needs a value for each seed")
        columns[name] = np.broadcast_to(values, count)
    return columns
