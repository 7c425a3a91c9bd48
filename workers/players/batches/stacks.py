"""Stacking observations, and taking a stack of actions apart, as Gymnasium's vector environments do."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from pairsweep.workers.players.agents.values import isolated, shown
from pairsweep.workers.spec.faults import Failure, Status


def stacked(values: Sequence[Any]) -> Any:
    """An array with a row for each value, or a dict or tuple of such. It shares nothing with them."""
    first = values[0]
    with suppress(KeyError, TypeError, ValueError):  # they differ in shape
        if isinstance(first, Mapping):
            return {name: stacked([value[name] for value in values]) for name in first}
        if isinstance(first, tuple):
            parts = map(stacked, zip(*values, strict=True))
            return getattr(first, "_make", tuple)(parts)
        array = np.array(values)
        if not array.dtype.hasobject:
            return array
    return np.fromiter(map(isolated, values), dtype=object, count=len(values))


def unstacked(actions: Any, count: int, space: Any) -> Any:
    """An array or a list of `count` actions. `space` is the action space, or None."""
    parts = getattr(space, "spaces", None)
    if isinstance(actions, Mapping) and isinstance(parts, Mapping):
        columns = [unstacked(value, count, parts.get(name)) for name, value in actions.items()]
        return [dict(zip(actions, row, strict=True)) for row in zip(*columns, strict=True)]
    if isinstance(actions, tuple) and isinstance(parts, tuple) and len(actions) == len(parts):
        return list(zip(*map(unstacked, actions, [count] * len(parts), parts), strict=True))
    if hasattr(actions, "__array__"):
        actions = np.asarray(actions)
    is_sequence = isinstance(actions, list | tuple) or (isinstance(actions, np.ndarray) and actions.ndim)
    if not is_sequence or len(actions) != count:
        raise Failure(Status.invalid, f"returned {shown(actions)}. With batch, it needs an action for each of {count}")
    return actions
