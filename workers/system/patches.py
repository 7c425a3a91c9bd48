"""Replacing another library's attribute, where it offers no public way. docs/architecture.md lists every use."""

import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Any


def patch(owner: Any, name: str, value: Any) -> None:
    """Replace an attribute that must exist, so that a rename in the library cannot pass unnoticed."""
    if not hasattr(owner, name):
        raise AttributeError(f"pairsweep replaces {owner.__name__}.{name}, which this version of it lacks.")
    setattr(owner, name, value)


def after_import(name: str, adopt: Callable[[ModuleType], None]) -> None:
    """Hand a package to `adopt` as its import ends, or now if it has been imported."""
    if name in sys.modules:
        adopt(sys.modules[name])
    sys.meta_path.insert(0, _Finder(name, adopt))


class _Finder:
    def __init__(self, name: str, adopt: Callable[[ModuleType], None]) -> None:
        self._name = name
        self._adopt = adopt
        self._searching = False

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name != self._name or self._searching:
            return None
        self._searching = True
        try:
            spec = find_spec(name)
        finally:
            self._searching = False
        if spec and spec.loader:
            loader: Any = spec.loader
            execute = loader.exec_module

            def execute_and_adopt(module: ModuleType) -> None:
                execute(module)
                self._adopt(module)

            loader.exec_module = execute_and_adopt
        return spec
