"""Commands, durations and lists, as messages spell them."""

import shlex
from collections.abc import Sequence
from pathlib import Path


def command(*words: str | int | Path) -> str:
    """A pairsweep command, ready to paste."""
    return shlex.join(["pairsweep", *map(str, words)])


def duration(seconds: float) -> str:
    for unit, size, up_to in (("ms", 1e-3, 1), ("s", 1, 120), ("min", 60, 7200), ("h", 3600, 172_800)):
        if seconds < up_to:
            amount = seconds / size
            return f"{amount:.0f} {unit}" if amount >= 100 else f"{amount:.3g} {unit}"
    return f"{seconds / 86400:,.1f} days"


def listing(words: Sequence[str], most: int = 3) -> str:
    shown = list(words) if len(words) <= most + 1 else [*words[:most], f"{len(words) - most:,} more"]
    return " and ".join(filter(None, (", ".join(shown[:-1]), *shown[-1:])))
