"""Grouping and filtering seeds by what is known of them: `--by` and `--where`."""

import operator
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.scores.model import Labels, Series
from pairsweep.stats.scores import Flags, Floats
from pairsweep.workers.spec.text import suggestion
from pairsweep.workers.spec.words import FIRST_LINE

UNKNOWN = "(not recorded)"
_BINS = 5
_DISTINCT_NUMBERS = 8
_MOST_LABELS = 20
_NUMBER = r"[+-]?(?:\d+(?:\.\d+)?|\.\d+)(?:[eE][+-]?\d+)?"
_TESTS: dict[str, Callable[[Any, Any], Any]] = {
    "<=": operator.le,
    ">=": operator.ge,
    "!=": operator.ne,
    "==": operator.eq,
    "<": operator.lt,
    ">": operator.gt,
    "=": operator.eq,
}

# A number or a text for each seed. NaN and the code 0 are unknown.
Values = Floats | Labels
# What an option that may be repeated was given.
Texts = str | Sequence[str] | None


@dataclass(frozen=True)
class Grouping:
    """A feature, with the points at which to cut it, or else the number of ranges to make of it."""

    name: str
    cuts: tuple[float, ...] = ()
    bins: int | None = None

    @staticmethod
    def parse(text: str) -> list["Grouping"]:
        """Read "N", "N:10,20", "N@4" or "N,M"."""
        if cut := re.fullmatch(rf"(.+?)\s*[:=]\s*({_NUMBER}(?:\s*,\s*{_NUMBER})*)", text):
            return [Grouping(cut[1], cuts=tuple(sorted(set(map(float, cut[2].split(","))))))]
        if "," in text:
            return [one for part in text.split(",") for one in Grouping.parse(part.strip())]
        if binned := re.fullmatch(r"(.+)@([1-9]\d?)", text):
            return [Grouping(binned[1], bins=int(binned[2]))]
        return [Grouping(text)]

    def labels(self, values: Values) -> Labels:
        if isinstance(values, Labels):
            if self.cuts or self.bins:
                raise BadInput(f"--by: {self.name} is text, so it cannot be cut into ranges.")
            return _commonest(values)
        return _cut(values, self.cuts) if self.cuts else _binned(values, self.bins)


@dataclass(frozen=True)
class Condition:
    name: str
    test: str
    value: str

    @staticmethod
    def parse(text: str) -> list["Condition"]:
        """Read "N>=20", "N=10..20" or "kind=grid"."""
        parts = re.fullmatch(rf"\s*(.+?)\s*({'|'.join(_TESTS)})\s*(\S.*?)\s*", text)
        if not parts:
            raise BadInput(f"--where {text}: write a test in quotes, such as 'N>=20', 'N=10..20' or 'kind=grid'.")
        name, test, value = parts.groups()
        if _TESTS[test] is operator.eq and (ends := re.fullmatch(rf"({_NUMBER})\.\.({_NUMBER})", value)):
            return [Condition(name, ">=", ends[1]), Condition(name, "<=", ends[2])]
        return [Condition(name, test, value)]

    def __str__(self) -> str:
        return f"{self.name} {self.test} {self.value}"

    def holds(self, values: Values) -> Flags:
        """An unknown value passes no test."""
        test = _TESTS[self.test]
        if isinstance(values, Labels):
            if test not in (operator.eq, operator.ne):
                raise BadInput(f"--where {self}: {self.name} is text, so it can only be tested with = or !=.")
            return np.array([bool(name) and test(name, self.value) for name in values.names])[values.codes]
        if not re.fullmatch(_NUMBER, self.value):
            raise BadInput(f'--where {self}: {self.name} is a number, and "{self.value}" is not.')
        return test(values, float(self.value)) & ~np.isnan(values)


@dataclass(frozen=True)
class Breakdown:
    by: tuple[Grouping, ...] = ()
    where: tuple[Condition, ...] = ()

    @staticmethod
    def parse(by: Texts = None, where: Texts = None) -> "Breakdown":
        groupings = [one for text in _listed(by) for one in Grouping.parse(text)]
        if len(groupings) > 2:
            raise BadInput(f"--by takes one feature or two, not {len(groupings)}. Cut points look like N:10,20.")
        return Breakdown(tuple(groupings), tuple(one for text in _listed(where) for one in Condition.parse(text)))

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*(one.name for one in self.by), *(one.name for one in self.where)]))

    @property
    def title(self) -> str | None:
        return " and ".join(one.name for one in self.by) or None

    @property
    def filter(self) -> str | None:
        return " and ".join(map(str, self.where)) or None

    def kept(self, features: Mapping[str, Values], count: int) -> Flags:
        return np.all([np.ones(count, bool), *(one.holds(features[one.name]) for one in self.where)], axis=0)

    def groups(self, features: Mapping[str, Values]) -> Labels:
        """The group of each seed. Their names are in the order in which to show them."""
        first, *others = (one.labels(features[one.name]) for one in self.by)
        if not others:
            return first
        second = others[0]
        codes = (first.codes - 1) * (len(second.names) - 1) + second.codes
        names = [f"{one}, {other}" for one in first.names[1:] for other in second.names[1:]]
        return Labels(np.where((first.codes > 0) & (second.codes > 0), codes, 0), ["", *names])


def _listed(texts: Texts) -> Sequence[str]:
    return [texts] if isinstance(texts, str) else texts or ()


def unknown_feature(name: str, recorder: str, known: Sequence[str]) -> BadInput:
    """The error for a feature that no `recorder` has. `known` are the names that there are."""
    text = (
        f'no {recorder} recorded "{name}". {suggestion(name, [one for one in known if one not in (name, FIRST_LINE)])}'
    )
    if FIRST_LINE in known:
        text += ' To name the values on an input\'s first line, put features = ["N", "M"] under [problem].'
    return BadInput(text)


def as_labels(texts: Any) -> Labels:
    """An array of texts, of which the empty one is unknown."""
    names, codes = np.unique(np.append("", texts), return_inverse=True)
    return Labels(codes[1:], names.tolist())


def from_first_lines(lines: Labels, place: int) -> Values:
    """The value at one place on each input's first line: numbers if they all are, and otherwise texts."""
    words = [[*line.replace(",", " ").split()[place:], ""][0] for line in lines.names]
    if all(re.fullmatch(_NUMBER, word) for word in words if word):
        return np.array([float(word or "nan") for word in words])[lines.codes]
    labels = as_labels(words)
    return Labels(labels.codes[lines.codes], labels.names)


def is_known(values: Values) -> Flags:
    return values.codes > 0 if isinstance(values, Labels) else ~np.isnan(values)


def filled(values: Values, others: Values) -> Values:
    """The values, with the others in place of the unknown ones. Labels must have the same names."""
    known = is_known(values)
    if isinstance(values, Labels):
        assert isinstance(others, Labels)
        return Labels(np.where(known, values.codes, others.codes), values.names)
    assert not isinstance(others, Labels)
    return np.where(known, values, others)


def concatenated(parts: Sequence[Values]) -> Values:
    """Values of one kind. Labels must have the same names."""
    if isinstance(parts[0], Labels):
        return Labels(np.concatenate([part.codes for part in parts if isinstance(part, Labels)]), parts[0].names)
    return np.concatenate([part for part in parts if not isinstance(part, Labels)])


def with_shared_labels(series: Sequence[Series]) -> list[Series]:
    """Series of several runs, recoded so that a feature's labels have the same names in all."""
    features: list[dict[str, Values]] = [dict(one.features) for one in series]
    for name in series[0].features:
        texts = [values for own in features if isinstance(values := own[name], Labels)]
        if 0 < len(texts) < len(series):
            raise BadInput(f"{name} is text in one run and a number in the other.")
        names = sorted({label for labels in texts for label in labels.names})
        for own, labels in zip(features, texts, strict=False):
            own[name] = Labels(np.searchsorted(names, list(labels.names))[labels.codes], names)
    return [replace(one, features=own) for one, own in zip(series, features, strict=True)]


def value_at(values: Values, index: int) -> float | str | None:
    if isinstance(values, Labels):
        return values.names[values.codes[index]] or None
    return None if np.isnan(values[index]) else float(values[index])


def spelled(value: float) -> str:
    return f"{value:.0f}" if value % 1 == 0 and abs(value) < 1e15 else f"{value:.5g}"


def _commonest(labels: Labels) -> Labels:
    """The most frequent labels in alphabetical order, and one more for all the others."""
    names = labels.names
    counts = np.bincount(labels.codes, minlength=len(names))
    by_count = sorted(range(1, len(names)), key=lambda code: (-counts[code], names[code]))
    kept = sorted(by_count[:_MOST_LABELS], key=names.__getitem__)
    renumbered = np.full(len(names), len(kept) + 1)
    renumbered[[0, *kept]] = np.arange(len(kept) + 1)
    return Labels(renumbered[labels.codes], ["", *(names[code] for code in kept), "(others)"])


def _cut(values: Floats, cuts: tuple[float, ...]) -> Labels:
    """Each cut point begins a range."""
    between = [f"{spelled(low)} to <{spelled(high)}" for low, high in pairwise(cuts)]
    names = ["", f"<{spelled(cuts[0])}", *between, f">={spelled(cuts[-1])}"]
    return Labels(np.where(np.isnan(values), 0, np.searchsorted(cuts, values, "right") + 1), names)


def _binned(values: Floats, bins: int | None) -> Labels:
    """Each value if there are few, or else ranges with about equal numbers of seeds."""
    known = np.isfinite(values)
    ordered = np.sort(values[known])
    starts = np.unique(ordered)
    if len(starts) > (bins or _DISTINCT_NUMBERS):
        count = bins or _BINS
        starts = np.unique(ordered[np.arange(count) * len(ordered) // count])
    ends = ordered[np.append(ordered.searchsorted(starts[1:]), len(ordered))[: len(starts)] - 1]
    names = [" to ".join(dict.fromkeys(map(spelled, pair))) for pair in zip(starts, ends, strict=True)]
    return Labels(np.where(known, starts.searchsorted(values, "right"), 0), ["", *names])
