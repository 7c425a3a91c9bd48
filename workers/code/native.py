"""Whether a process has loaded native code that can open a file behind Python's back."""

import re
import sys
from collections.abc import Mapping
from importlib.machinery import ExtensionFileLoader

# These open their files through Python.
_THROUGH_PYTHON = sys.stdlib_module_names - {"_sqlite3", "_dbm", "_gdbm"} | {"numpy", "psutil"}
# pairsweep has imported these already, so only a source shows their use.
_PAST_THE_TAPS = re.compile(rb"ctypes|FileIO")


class NativeCode:
    def __init__(self, sources: Mapping[str, bytes]) -> None:
        """`sources` is kept as the user's files that have been imported."""
        self._sources = sources
        self._known = set(sys.modules)
        self._count = len(sys.modules)
        self.is_loaded = False

    def has_arrived(self) -> bool:
        """True at the first call after it has been loaded."""
        if self.is_loaded or len(sys.modules) == self._count:
            return False
        self._count = len(sys.modules)
        new = sys.modules.keys() - self._known
        self._known |= new
        self.is_loaded = any(map(_is_native, new)) or any(map(_PAST_THE_TAPS.search, self._sources.values()))
        return self.is_loaded


def _is_native(name: str) -> bool:
    if name.partition(".")[0] in _THROUGH_PYTHON:
        return False
    try:
        # An attribute of a lazy module would make it load.
        loader = object.__getattribute__(sys.modules.get(name), "__dict__").get("__loader__")
    except AttributeError:
        return False
    return isinstance(loader, ExtensionFileLoader) or name in sys.builtin_module_names
