"""Every outcome of a simulator's step, with its exact probability.

The step is run once for each way that its draws can fall, with a stand-in for numpy's Generator.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import count
from math import comb, exp, lgamma, log
from typing import Any, NoReturn

import numpy as np

# Distributions without an end are cut where this much probability is left.
_TAIL = 1e-12
MAX_BRANCHES = 10_000
_LISTABLE = "random() compared with a number, integers, choice, binomial, poisson, geometric, permutation and shuffle"


class Intractable(BaseException):
    """The oracle cannot solve this problem. It is no `Exception`, so that a simulator cannot swallow it."""


def _refuse(what: str) -> NoReturn:
    raise Intractable(f"it cannot list the outcomes of {what}. It can for {_LISTABLE}")


def outcomes(draw: Callable[[Any], Any]) -> Iterator[tuple[float, Any]]:
    """The probability and result of each way that `draw(chance)` can go."""
    pending: list[tuple[int, ...]] = [()]
    while pending:
        path = _Path(pending.pop(), pending)
        result = draw(path.chance)
        yield path.probability, result


class _Path:
    """Follows `prefix` through the draws, then takes first branches and leaves the others in `pending`."""

    def __init__(self, prefix: tuple[int, ...], pending: list[tuple[int, ...]]) -> None:
        self.probability = 1.0
        self._taken = prefix
        self._depth = 0
        self._pending = pending

    def chance(self, *name: Any) -> "_Path":
        return self

    def branch(self, weights: Sequence[float]) -> int:
        if self._depth == len(self._taken):
            first, *others = (index for index, weight in enumerate(weights) if weight > 0)
            self._pending += [(*self._taken, index) for index in others]
            self._taken += (first,)
        index = self._taken[self._depth]
        self._depth += 1
        self.probability *= weights[index]
        return index

    def _sized(self, size: Any, draw: Callable[[], Any]) -> Any:
        if size is None:
            return draw()
        values = [draw() for _ in range(int(np.prod(size)))]
        return np.array(values).reshape(size)

    def _among(self, branches: int) -> range:
        if branches > MAX_BRANCHES:
            raise Intractable(f"one draw has more than {MAX_BRANCHES:,} outcomes")
        return range(branches)

    def _unbounded(self, mass: Callable[[int], float]) -> int:
        weights = []
        left = 1.0
        for k in count():
            self._among(k)
            weights.append(mass(k))
            if (left := left - weights[-1]) < _TAIL * (k + 1):
                break
        return self.branch(weights)

    def random(self, size: Any = None) -> Any:
        return self._sized(size, lambda: _Uniform(self, 0.0, 1.0))

    def uniform(self, low: float = 0.0, high: float = 1.0, size: Any = None) -> Any:
        return self._sized(size, lambda: _Uniform(self, low, high))

    def integers(self, low: int, high: int | None = None, size: Any = None, *, endpoint: bool = False) -> Any:
        low, high = (0, low) if high is None else (low, high)
        values = self._among(high - low + endpoint)
        return self._sized(size, lambda: low + self.branch([1 / len(values)] * len(values)))

    def choice(self, a: Any, size: Any = None, replace: bool = True, p: Any = None) -> Any:
        values = np.asarray(a) if hasattr(a, "__len__") else self._among(a)
        weights = [1.0] * len(values) if p is None else list(map(float, p))

        def draw() -> Any:
            total = sum(weights)
            index = self.branch([weight / total for weight in weights])
            weights[index] *= replace
            return values[index]

        return self._sized(size, draw)

    def permutation(self, x: Any) -> Any:
        return self.choice(x, len(x) if hasattr(x, "__len__") else x, replace=False)

    def shuffle(self, x: Any) -> None:
        x[:] = [x[index] for index in self.permutation(len(x))]

    def binomial(self, n: int, p: float, size: Any = None) -> Any:
        weights = [comb(n, k) * p**k * (1 - p) ** (n - k) for k in self._among(n + 1)]
        return self._sized(size, lambda: self.branch(weights))

    def poisson(self, lam: float = 1.0, size: Any = None) -> Any:
        def mass(k: int) -> float:
            return exp(k * log(lam) - lam - lgamma(k + 1)) if lam else 1.0

        return self._sized(size, lambda: self._unbounded(mass))

    def geometric(self, p: float, size: Any = None) -> Any:
        return self._sized(size, lambda: 1 + self._unbounded(lambda k: p * (1 - p) ** k))

    def __getattr__(self, name: str) -> NoReturn:
        _refuse(f"chance(...).{name}")


class _Uniform:
    """A uniform draw that is only ever compared. Each comparison narrows it."""

    def __init__(self, path: _Path, low: float, high: float) -> None:
        self._path = path
        self._low = low
        self._high = high

    def __lt__(self, bound: Any) -> bool:
        below = min(1.0, max(0.0, (float(bound) - self._low) / (self._high - self._low)))
        if self._path.branch([below, 1 - below]):
            self._low = max(self._low, bound)
            return False
        self._high = min(self._high, bound)
        return True

    def __gt__(self, bound: Any) -> bool:
        return not self < bound

    def _as_number(self, *_: Any) -> NoReturn:
        _refuse("a uniform draw that is used as a number")

    __le__ = __lt__
    __ge__ = __gt__
    __float__ = __int__ = __round__ = __neg__ = __pow__ = __mod__ = __floordiv__ = __reduce_ex__ = _as_number
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __rtruediv__ = _as_number
