"""The one form that every input takes: a row for each score."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.scores.facts import Note
from pairsweep.orchestrator.scores.imported.sheet import Place, check_size
from pairsweep.orchestrator.scores.model import Labels
from pairsweep.stats.scores import Floats, Rules
from pairsweep.workers.spec.matches import GAME


@dataclass(frozen=True)
class Exported:
    """What `pairsweep export` records of its run."""

    baseline: str
    rules: Rules
    planned: int
    metric: str = "score"
    references: dict[str, tuple[float, float]] = field(default_factory=dict)
    withheld: str | None = None
    # Whether its column "luck" is the one that `Problem.luck` records.
    lucky: bool = False
    # For each block of a match, the budget that it was played under. The column "budget" has each bot's own.
    settings: Sequence[str | None] = ()
    # The games that a confirmation repeats from the run that it confirms.
    seen_games: Sequence[str] = ()


@dataclass(frozen=True)
class LongForm:
    # The file and the place in it that a row came from.
    at: Place
    # NaN is a failure.
    scores: Floats
    # By role: "policy" and "status", and any of "task", "run", "checkpoint", "budget", "seed_set" and "lane".
    # "environment" is what a monitor watched, "seeded" marks the rows that have a seed, and "seed" holds seeds
    # that are names. A match's export has "game".
    labels: dict[str, Labels]
    # Any of "seed", "position", "remainder", "luck", "elapsed_ms", and the counters of a series.
    numbers: dict[str, NDArray[Any]]
    percent: bool = False
    unused: Sequence[str] = ()
    notes: Sequence[Note] = ()
    # For each export: what it records, or None if that was cut out.
    exports: Sequence[Exported | None] = ()
    # What a training log calls its score.
    metric: str | None = None


def join(parts: Sequence[LongForm]) -> LongForm:
    if len(parts) == 1:
        return parts[0]
    sizes = [len(part.scores) for part in parts]
    check_size("the files together", sum(sizes))
    _check_agreement(parts)
    if match := next((part for part in parts if GAME in part.labels), None):
        raise BadInput(f"{match.at(0)} is of a match, whose bots met only each other. Analyze that file alone.")
    starts = np.cumsum([0, *sizes])

    def at(row: int) -> str:
        index = int(starts.searchsorted(row, "right")) - 1
        return parts[index].at(row - int(starts[index]))

    return LongForm(
        at=at,
        scores=np.concatenate([part.scores for part in parts]),
        labels=_joined_labels(parts, sizes),
        numbers=_joined_numbers(parts),
        percent=parts[0].percent,
        unused=list({header: None for part in parts for header in part.unused}),
        notes=list({note: None for part in parts for note in part.notes}),
        exports=[export for part in parts for export in part.exports],
        metric=parts[0].metric,
    )


def _joined_labels(parts: Sequence[LongForm], sizes: Sequence[int]) -> dict[str, Labels]:
    # A lane means something only within one run, and so does a position.
    roles = {role: None for part in parts for role in part.labels if role != "lane"}
    return {role: _joined([part.labels.get(role) for part in parts], sizes) for role in roles}


def _joined_numbers(parts: Sequence[LongForm]) -> dict[str, NDArray[Any]]:
    absent: dict[str, Any] = {"seed": np.int64(0), "remainder": 0.0}
    columns = {}
    for name in {name: None for part in parts for name in part.numbers if name != "position"}:
        filler = absent.get(name, np.nan)
        pieces = [part.numbers.get(name, np.broadcast_to(filler, len(part.scores))) for part in parts]
        columns[name] = np.concatenate(pieces)
    return columns


def _check_agreement(parts: Sequence[LongForm]) -> None:
    signs = {part.percent: part for part in parts}
    if len(signs) > 1:
        raise BadInput(f"{signs[True].at(0)} has a % sign, but {signs[False].at(0)} has none. Use one unit.")
    metrics = {part.metric: part for part in parts if part.metric}
    if len(metrics) > 1:
        both = " but ".join(f'{part.at(0)} has "{metric}"' for metric, part in list(metrics.items())[:2])
        raise BadInput(f"{both}. Choose one metric for all with --column score=NAME.")
    kinds = {"seed" in part.labels: part for part in parts if "seeded" in part.labels}
    if len(kinds) > 1:
        raise BadInput(f"{kinds[True].at(0)} names its seed, but {kinds[False].at(0)} numbers it. Use one way.")


def _joined(parts: Sequence[Labels | None], sizes: Sequence[int]) -> Labels:
    names = {"": 0}
    codes = []
    for part, size in zip(parts, sizes, strict=True):
        own = np.array([names.setdefault(name, len(names)) for name in (part.names if part else [""])], np.int32)
        codes.append(own[part.codes] if part else np.zeros(size, np.int32))
    return Labels(np.concatenate(codes), list(names))
