"""Fresh copies of an agent that was built once, which share its weights."""

import io
import pickle
from types import CellType, FunctionType, ModuleType
from typing import Any

import numpy as np

# Their objects are models, which are large and which acting does not change.
_FRAMEWORKS = frozenset(
    {"torch", "tensorflow", "keras", "jax", "jaxlib", "flax", "onnxruntime", "sklearn", "xgboost", "lightgbm"}
)
_PLAIN = frozenset({int, float, bool, type(None), tuple, list, dict, set, frozenset, CellType})
_SMALL_BYTES = 2**12
_COPIED_BYTES = 2**24


def _fill_cell(cell: CellType, contents: tuple[Any]) -> None:
    cell.cell_contents = contents[0]


def _empty_cell() -> CellType:
    return CellType()


def _function(original: "_Shared", closure: Any, defaults: Any, keywords: Any, attributes: Any) -> FunctionType:
    old = original.value
    new = FunctionType(old.__code__, old.__globals__, old.__name__, defaults, closure)
    new.__kwdefaults__ = keywords
    new.__dict__ = attributes
    return new


class _Shared:
    def __init__(self, value: Any) -> None:
        self.value = value


def _has_state(function: FunctionType) -> bool:
    defaults = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    return bool(function.__closure__) or not all(isinstance(d, int | float | str | None) for d in defaults)


class _Pickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO, agent: Any) -> None:
        super().__init__(file, protocol=4)
        self.shared: dict[int, Any] = {}
        self._agent = agent
        self._copied: dict[int, Any] = {}
        self._room = _COPIED_BYTES

    def persistent_id(self, value: Any) -> int | None:
        if type(value) in _PLAIN or id(value) in self._copied:
            return None
        if id(value) not in self.shared and self._is_copied(value):
            self._copied[id(value)] = value
            return None
        self.shared[id(value)] = value
        return id(value)

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, FunctionType):
            state = value.__closure__, value.__defaults__, value.__kwdefaults__, value.__dict__
            return _function, (_Shared(value), *state)
        if isinstance(value, CellType):
            try:
                return _empty_cell, (), (value.cell_contents,), None, None, _fill_cell
            except ValueError:
                return _empty_cell, ()
        return NotImplemented

    def _is_copied(self, value: Any) -> bool:
        if isinstance(value, str | bytes):
            return len(value) <= _SMALL_BYTES
        if isinstance(value, FunctionType):
            return _has_state(value)
        if isinstance(value, type | ModuleType | _Shared) or type(value) is object:
            return False
        if isinstance(value, np.ndarray):
            if not (copied := self._has_room(value.nbytes)):
                value.flags.writeable = False  # so that a change is an error, and not carried over
            return copied
        if type(value).__module__.partition(".")[0] in _FRAMEWORKS and value is not self._agent:
            scratch = type(value).__name__ == "Tensor" and not getattr(value, "requires_grad", True)
            return scratch and value.nbytes <= _SMALL_BYTES
        try:
            return not isinstance(value.__reduce_ex__(4), str)
        except Exception:  # a lock, a file or a session
            return False

    def _has_room(self, size: int) -> bool:
        if size > max(self._room, _SMALL_BYTES):
            return False
        self._room -= size
        return True


class FreshCopies:
    def __init__(self, agent: Any) -> None:
        file = io.BytesIO()
        pickler = _Pickler(file, agent)
        pickler.dump(agent)
        self._pickle = file.getvalue()
        self._shared = pickler.shared
        self._agent = agent

    def restore(self) -> Any:
        if id(self._agent) in self._shared:
            return self._agent
        unpickler = _Unpickler(io.BytesIO(self._pickle))
        unpickler.shared = self._shared
        return unpickler.load()


class _Unpickler(pickle.Unpickler):
    shared: dict[int, Any]

    def persistent_load(self, identity: int) -> Any:
        return self.shared[identity]
