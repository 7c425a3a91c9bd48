"""Sets of seeds as sorted ranges, so that a billion of them cost no more than ten."""

import json
import re
from collections.abc import Iterable, Iterator

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.sweep.schema import SeedSet, Sweep

# Each has its first and its last seed. They are sorted and apart.
Spans = list[tuple[int, int]]

PILOT = "pilot"


def is_holdout(name: str) -> bool:
    return name.lower().startswith("holdout")


def spans_of(seeds: SeedSet) -> Spans:
    values = seeds.values
    return [(values[0], values[-1])] if isinstance(values, range) else union([(seed, seed) for seed in values])


def union(spans: Iterable[tuple[int, int]]) -> Spans:
    merged: Spans = []
    for first, last in sorted(spans):
        if merged and first <= merged[-1][1] + 1:
            merged[-1] = merged[-1][0], max(last, merged[-1][1])
        else:
            merged.append((first, last))
    return merged


def shared(left: Spans, right: Spans) -> Spans:
    return list(_shared(left, right))


def _shared(left: Spans, right: Spans) -> Iterator[tuple[int, int]]:
    i = j = 0
    while i < len(left) and j < len(right):
        first = max(left[i][0], right[j][0])
        last = min(left[i][1], right[j][1])
        if first <= last:
            yield first, last
        i, j = (i + 1, j) if left[i][1] < right[j][1] else (i, j + 1)


def count(spans: Spans) -> int:
    return sum(last - first + 1 for first, last in spans)


def spelled(spans: Spans, most: int = 3) -> str:
    words = [str(first) if first == last else f"{first}..{last}" for first, last in spans[:most]]
    if len(spans) > most:
        words.append("...")
    return ", ".join(words)


def fresh_start(sweep: Sweep, seen: Iterable[Spans], wanted: int, lowest: int) -> int:
    """The first round number from `lowest` on that begins `wanted` seeds which are in no set and were never seen."""
    step = 10 ** (len(str(wanted)) - 1)
    start = -(-lowest // step) * step
    for first, last in union(span for spans in (*seen, *map(spans_of, sweep.seeds.values())) for span in spans):
        if last >= start and first < start + wanted:
            start = (last // step + 1) * step
    return start


def set_line(name: str, start: int, wanted: int) -> str:
    key = name if re.fullmatch(r"[\w-]+", name, re.ASCII) else json.dumps(name, ensure_ascii=False)
    return f"{key} = {{ start = {start}, count = {wanted} }}"


def refuse_overlap(sweep: Sweep, origin: str) -> None:
    """A seed brings the same luck to a shifted problem, so a holdout shares seeds only with its own shifted forms."""
    for name in filter(is_holdout, sweep.seeds):
        own = spans_of(sweep.seeds[name])
        forms = shifted_forms(sweep, name)
        for other, seeds in sweep.seeds.items():
            if other not in forms and (both := shared(own, spans_of(seeds))):
                raise BadInput(f"{origin}: {_overlap(sweep, name, other, both)}")


def shifted_forms(sweep: Sweep, name: str) -> dict[str, SeedSet]:
    """The holdout, and the other holdouts with the same seeds under other params. Together they are one look."""
    own = sweep.seeds[name]
    forms = {name: own}
    for other, seeds in sweep.seeds.items():
        shifted = (seeds.params, seeds.grid) != (own.params, own.grid)
        if is_holdout(other) and shifted and spans_of(seeds) == spans_of(own):
            forms[other] = seeds
    return forms


def _overlap(sweep: Sweep, name: str, other: str, both: Spans) -> str:
    holdout = sweep.seeds[name]
    rival = sweep.seeds[other]
    if holdout.cases:
        return (
            f"seeds.{name} overlaps seeds.{other}: {count(both):,} of the cases in {holdout.cases} are also in "
            f"{rival.cases or 'that set'}. A holdout needs cases of its own."
        )
    own = spans_of(holdout)
    text = f"seeds.{name} overlaps seeds.{other} ({spelled(both)}). "
    if (rival.params or rival.grid) and not is_holdout(other) and spans_of(rival) == own:
        text += f'If that is its shifted form, call it "holdout_{other}". '
    line = set_line(name, fresh_start(sweep, [], count(own), own[0][0]), count(own))
    return f"{text}A holdout needs seeds of its own, such as:\n  {line}"
