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
    """Shifted params are no excuse: a seed brings the same luck to a shifted problem."""
    for name in filter(is_holdout, sweep.seeds):
        own = spans_of(sweep.seeds[name])
        for other, seeds in sweep.seeds.items():
            if other != name and (both := shared(own, spans_of(seeds))):
                line = set_line(name, fresh_start(sweep, [], count(own), own[0][0]), count(own))
                raise BadInput(
                    f"{origin}: seeds.{name} overlaps seeds.{other} ({spelled(both)}). "
                    f"A holdout needs seeds of its own, such as:\n  {line}"
                )
