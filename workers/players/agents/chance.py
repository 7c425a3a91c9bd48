"""The world's randomness, as streams named by event, so that two policies meet the same luck."""

from hashlib import blake2b
from typing import Any

import numpy as np
from numpy.random import PCG64, Generator
from numpy.random.bit_generator import ISeedSequence


class _Digest(ISeedSequence):
    """Seeds a generator from a hash, several times faster than numpy's own `SeedSequence`."""

    def __init__(self, text: str) -> None:
        self._digest = blake2b(text.encode(), digest_size=32).digest()

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Any:
        return np.frombuffer(self._digest, dtype, n_words)


def _plain(part: Any) -> Any:
    """Equal names must spell the same, whichever of Python's and numpy's types they came in."""
    if isinstance(part, np.generic):
        part = part.item()
    if isinstance(part, tuple):
        return tuple(map(_plain, part))
    if isinstance(part, str):
        return part
    if isinstance(part, int | float):
        return int(part) if part % 1 == 0 else part
    raise TypeError(f"chance() takes names, numbers and tuples of them, not {type(part).__name__}")


class Chance:
    """One step's streams. `step` is -1 for the start of the episode."""

    def __init__(self, seed: int | str, step: int) -> None:
        self._seed = seed
        self._step = step
        self.streams: dict[tuple[Any, ...], Generator] = {}

    def __call__(self, name: str, *event: Any) -> Generator:
        """Fixed by (seed, step, name), or by (seed, name, *event). Within a step, a second call continues it."""
        stream = self.streams.get(label := (name, *event))
        if stream is None:
            when = _plain(event) if event else self._step
            digest = _Digest(f"{self._seed} {when!r} {name if type(name) is str else _plain(name)}")
            stream = self.streams[label] = Generator(PCG64(digest))  # type: ignore[arg-type]
        return stream

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f'chance has no {name}. Name a stream first: chance("name").{name}(...)')
