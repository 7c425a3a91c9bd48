"""Wrappers around Python's ways of reaching files, variables and programs, which tell a `Watch` of each call.

An audit hook would hear more, but also every call of `id`, which makes `copy.deepcopy` twice as slow.
"""

import _posixsubprocess
import builtins
import errno
import glob
import io
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import update_wrapper
from typing import TYPE_CHECKING, Any

from pairsweep.workers.system.patches import patch

if TYPE_CHECKING:
    from pairsweep.workers.code.watch import Watch

# Nothing is noted until this is set.
watch: "Watch | None" = None


class _Tap:
    """Stands for a built-in function. Like one, it does not bind when it is a class's attribute."""

    def __init__(self, function: Callable[..., Any], tell: Callable[..., None]) -> None:
        update_wrapper(self, function)
        self._function = function
        self._tell = tell

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if watch and kwargs.get("dir_fd") is None:
            self._tell(watch, *args, **kwargs)
        while True:
            try:
                return self._function(*args, **kwargs)
            except InterruptedError as error:
                if error.errno != errno.EINTR:  # or else a signal ended its wait for the keeper
                    raise
            except BaseException as error:
                # The user's traceback ends in the user's code, as it does by hand.
                error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
                raise

    def __reduce__(self) -> str:
        return self._function.__name__


def _open(watch: "Watch", file: Any = None, mode: Any = "r", *_: Any, **__: Any) -> None:
    letters = set(str(mode))
    afresh = bool(letters & {"w", "x"})
    _opened(watch, file, reads=bool(letters & {"r", "+"}), writes=afresh or bool(letters & {"a", "+"}), afresh=afresh)


def _os_open(watch: "Watch", path: Any = None, flags: int = 0, *_: Any, **__: Any) -> None:
    writes = bool(flags & (os.O_WRONLY | os.O_RDWR | os.O_CREAT))
    _opened(watch, path, reads=not flags & os.O_WRONLY, writes=writes, afresh=bool(flags & (os.O_TRUNC | os.O_EXCL)))


def _opened(watch: "Watch", file: Any, *, reads: bool, writes: bool, afresh: bool) -> None:
    if reads and not afresh:
        watch.read(file)
    if writes:
        watch.write(file, afresh=afresh)


def _probe(watch: "Watch", path: Any = None, *_: Any, **__: Any) -> None:
    watch.probe(path)


def _list(watch: "Watch", path: Any = None) -> None:
    watch.listing(path or ".")


def _make_folder(watch: "Watch", path: Any = None, *_: Any, **__: Any) -> None:
    watch.make_folder(path)


def _remove(watch: "Watch", path: Any = None, **_: Any) -> None:
    watch.remove(path)


def _rename(watch: "Watch", src: Any = None, dst: Any = None, **_: Any) -> None:
    watch.remove(src)
    watch.write(dst, afresh=True)


def _start(watch: "Watch", *_: Any, **__: Any) -> None:
    watch.process()


_TAPPED: list[tuple[Any, tuple[str, ...], Callable[..., None]]] = [
    (builtins, ("open",), _open),
    (io, ("open",), _open),
    (os, ("open",), _os_open),
    (os, ("stat", "access", "chdir"), _probe),
    (os, ("listdir", "scandir"), _list),
    (os, ("mkdir",), _make_folder),
    (os, ("remove", "unlink", "rmdir"), _remove),
    (os, ("rename", "replace"), _rename),
    (os, ("system", "posix_spawn", "posix_spawnp"), _start),
    (_posixsubprocess, ("fork_exec",), _start),
]


class _Environment(type(os.environ)):  # type: ignore[misc]
    # A copy asks for every name, in order. These are those still to come, last first.
    _being_copied: tuple[str, ...] | list[str] = ()

    def __getitem__(self, name: str) -> str:
        if self._being_copied and self._being_copied[-1] == name:
            self._being_copied = self._being_copied[:-1]
        elif watch and isinstance(name, str):
            self._being_copied = ()
            watch.variable(name)
        return super().__getitem__(name)

    def __iter__(self) -> Iterator[str]:
        if watch:
            watch.all_variables()
        names = list(super().__iter__())
        self._being_copied = names[::-1]
        return iter(names)


class _LastFinder:
    def find_spec(self, name: str, path: Any, target: Any = None) -> None:
        if watch and path is None:
            watch.missing_module(name)


def install() -> None:
    """Tap this process. It must come before numpy is imported, which keeps its own reference to `open`."""
    taps: dict[Any, _Tap] = {}
    for module, names, tell in _TAPPED:
        for name in names:
            function = getattr(module, name)
            tap = taps.setdefault(function, _Tap(function, tell))
            tap.__module__ = module.__name__
            patch(module, name, tap)
            # `shutil` looks functions up in these, to learn what the system supports.
            for able in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks, os.supports_effective_ids):
                if function in able:
                    able.add(tap)
    _tap_early_references(taps)
    os.environ.__class__ = _Environment
    _tap_popen()


def _tap_early_references(taps: dict[Any, _Tap]) -> None:
    """Reach the references that the standard library took before the taps existed."""
    if "bz2" in sys.modules:
        patch(sys.modules["bz2"], "_builtin_open", builtins.open)
    # From Python 3.13, `Path.glob` lists folders through a class of this module.
    for value in vars(glob).values():
        if isinstance(value, type) and getattr(value, "scandir", None) in taps:
            patch(value, "scandir", os.scandir)


def _tap_popen() -> None:
    start = subprocess.Popen.__init__

    def starting(self: Any, args: Any, *more: Any, **options: Any) -> None:
        if watch:
            program = options.get("executable") or (args[0] if isinstance(args, list | tuple) and args else args)
            watch.process(None if options.get("shell") or options.get("cwd") else program)
        start(self, args, *more, **options)

    patch(subprocess.Popen, "__init__", update_wrapper(starting, start))


def listen(listener: "Watch") -> None:
    """Send every call from now on to `listener`."""
    global watch
    watch = listener
    sys.meta_path.append(_LastFinder())
