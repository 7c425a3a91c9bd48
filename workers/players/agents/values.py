"""Copying and comparing the user's states, observations and actions, whatever they are made of."""

import reprlib
from collections import deque
from collections.abc import Hashable, Mapping, Sequence, Set
from copy import deepcopy
from enum import Enum
from typing import Any

import numpy as np

_ATOMS = frozenset({int, float, str, bool, bytes, type(None), np.int64, np.int32, np.float64, np.float32, np.bool_})
_SHORT = reprlib.Repr()
_SHORT.maxother = _SHORT.maxstring = 120
_SHORT.maxlist = _SHORT.maxtuple = _SHORT.maxdict = 12


def isolated(value: Any) -> Any:
    """A value through which the original cannot be changed."""
    kind = type(value)
    if kind in _ATOMS:
        return value
    if kind is list and _ATOMS.issuperset(map(type, value)):
        return value.copy()
    if kind is np.ndarray and not value.dtype.hasobject:
        return value.copy()
    if isinstance(value, tuple) and _ATOMS.issuperset(map(type, value)):
        return value
    return deepcopy(value)


def is_fixed(value: Any) -> bool:
    """Whether it is plain that a value cannot be changed."""
    return _ATOMS.issuperset(map(type, value)) if type(value) is tuple else type(value) in _ATOMS


def key(value: Any) -> Hashable:
    """A snapshot that is equal for equal contents, for arrays and classes without `__eq__` too."""
    kind = type(value)
    if kind in _ATOMS or isinstance(value, range | Enum | type):
        return value
    if isinstance(value, np.number | np.character):
        return value.item()
    if isinstance(value, tuple | list | deque):
        return tuple(value) if _ATOMS.issuperset(map(type, value)) else tuple(map(key, value))
    if isinstance(value, np.ndarray):
        return key(value.tolist()) if value.dtype.hasobject else (value.shape, value.tobytes())
    if isinstance(value, Mapping):
        return frozenset((name, key(item)) for name, item in value.items())
    if isinstance(value, Set):
        return frozenset(map(key, value))
    if isinstance(value, bytearray):
        return bytes(value)
    try:
        _, *contents = value.__reduce_ex__(4)[:3]
    except TypeError:  # a function, or a handle to something outside Python
        return value
    return key([kind, *contents])


def position(action: Any, legal: Sequence[Any]) -> int | None:
    """Where an action is among the legal ones, if it is."""
    try:
        return legal.index(int(action) if isinstance(action, np.integer) else action)
    except (ValueError, TypeError):  # not there, or arrays, whose == is neither true nor false
        # numpy's `choice` among tuples gives an array.
        wanted = key(action), key(action.tolist() if isinstance(action, np.ndarray) else action)
        return next((index for index, one in enumerate(legal) if key(one) in wanted), None)


def shown(value: Any) -> str:
    """A value on one short line."""
    if isinstance(value, np.ndarray):
        return " ".join(np.array2string(value, precision=4, threshold=12, separator=", ").split())
    with np.printoptions(legacy="1.25"):  # 3, not np.int64(3)
        return " ".join(_SHORT.repr(value).split())


def listed(actions: Any) -> Sequence[Any]:
    """Legal actions in a sequence that is safe to hand out."""
    return actions if type(actions) is range or type(actions) is tuple else list(actions)
