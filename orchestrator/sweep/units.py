"""Durations, sizes and budgets as users write them."""

import re

from pairsweep.workers.spec.job import Budget

_SECONDS = {"us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "sec": 1, "min": 60, "h": 3600}
_BYTES = {"kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12, "kib": 2**10, "mib": 2**20, "gib": 2**30}
_QUANTITY = re.compile(r"\s*(\d[\d_]*\.?\d*(?:e[+-]?\d{1,2})?|\.\d+)\s*([^\W\d]*)\s*")


def _quantity(text: str, units: dict[str, float], examples: str) -> tuple[float, str]:
    found = _QUANTITY.fullmatch(text.lower())
    if not found or found[2] not in units:
        fault = "has no unit" if found and not found[2] else "is not understood"
        raise ValueError(f'"{text}" {fault}. Write it like {examples}.')
    if not (number := float(found[1].replace("_", ""))):
        raise ValueError(f'"{text}" must be more than zero.')
    return number * units[found[2]], found[2]


def parse_seconds(text: str) -> float:
    return _quantity(text, _SECONDS, '"500ms", "2s" or "10min"')[0]


def parse_bytes(text: str) -> int:
    return int(_quantity(text, _BYTES, '"500MB" or "2GB"')[0])


def parse_budget(text: str, grace: float = 0.1) -> Budget:
    amount, per_step = re.subn(r"/\s*step\s*$", "", text, flags=re.IGNORECASE)
    counts = dict.fromkeys(("sim", "sims", "simulations"), 1.0)
    number, unit = _quantity(amount, _SECONDS | counts, '"50ms", "1000sims", "5ms/step" or "200sims/step"')
    if unit not in counts:
        return Budget(text, seconds=number, per_step=bool(per_step), grace=grace)
    if not number.is_integer():
        raise ValueError(f'"{text}" must be a whole number of simulations.')
    return Budget(text, simulations=int(number), per_step=bool(per_step))
