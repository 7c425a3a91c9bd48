"""Finding what a target names, with the search path and working directory that its author expects."""

import importlib
import os
import pickle
import posix
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import PathFinder
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from pairsweep.workers.code.frozen import FrozenImports
from pairsweep.workers.code.unchanged import Unchanged
from pairsweep.workers.spec.faults import SetupFault
from pairsweep.workers.spec.job import Job, Policy
from pairsweep.workers.spec.targets import revision_root, target_file
from pairsweep.workers.spec.text import suggestion


class Sources:
    """Takes over this process's imports and working directory, for one code source."""

    def __init__(self, job: Job, policy: Policy) -> None:
        self._job = job
        self.cases = job.cases
        self.is_away = bool(policy.commit)
        self._policy_home = job.home / policy.folder
        self.frozen = FrozenImports(job)
        self.unchanged = Unchanged(job, job.watched)
        self._problem_objects: dict[str, Any] = {}
        # The sources that problems were the first to import.
        self.of_problems: set[str] = set()
        self._modules: dict[Path, ModuleType] = {}
        if job.site:
            sys.path.insert(0, job.site)
        sys.path += [job.absolute(entry) for entry in job.search_path]
        self.base_path = list(sys.path)
        self._revision_path = self._in_revision(policy) if policy.commit else []
        os.chdir(self._policy_home)
        sys.argv = [target_file(policy.target) or ""]
        self.unchanged.verify_all()

    def policy_object(self, target: str) -> Any:
        """What a policy's target names. The name of a built-in agent is returned as it is."""
        return self._resolve(self._policy_home, target) if ":" in target else target

    def problem_object(self, target: str) -> Any:
        """What a problem's target names. It is the sweep folder's, whichever revision the policy is from."""
        if target not in self._problem_objects:
            with self.as_problem(target):
                self._problem_objects[target] = self._resolve(self._job.home, target)
        return self._problem_objects[target]

    @contextmanager
    def as_problem(self, target: str = "") -> Iterator[None]:
        """Import and open files as the problem would, never finding a policy's module of the same name."""
        policy_path = list(sys.path)
        home = self._job.home
        sys.path[:] = self._search_path(home, target_file(target))
        hidden = self._drop_shadowed()
        loaded = set(self.frozen.loaded)
        os.chdir(home)
        try:
            yield
        finally:
            self.of_problems |= self.frozen.loaded.keys() - loaded
            os.chdir(self._policy_home)
            sys.path[:] = dict.fromkeys(policy_path + sys.path)
            self._drop_shadowed()
            sys.modules.update(hidden)

    @contextmanager
    def at_home(self) -> Iterator[None]:
        """Work in the sweep's folder. It is quick enough for every step, since `posix` is not tapped."""
        before = posix.getcwd()
        posix.chdir(self._job.home)
        try:
            yield
        finally:
            posix.chdir(before)

    def _in_revision(self, policy: Policy) -> list[Path]:
        """The revision's counterparts of the folders that make the working tree importable, and its root."""
        root = self._job.home / revision_root(policy)
        top = Path(os.path.normpath(self._job.home / os.path.relpath(root, self._policy_home)))
        own = [
            Path(entry)
            for entry in sys.path
            if self.frozen.is_own(os.path.join(entry, "")) and ".pairsweep" not in entry
        ]
        inside = [entry.relative_to(top) for entry in own if entry.is_relative_to(top)]
        return [root / entry for entry in (*inside, Path())]

    def own_modules(self) -> dict[str, ModuleType]:
        files = {name: getattr(module, "__dict__", {}).get("__file__") for name, module in sys.modules.items()}
        own = [name for name, file in files.items() if isinstance(file, str) and os.path.isabs(file)]
        return {name: sys.modules[name] for name in own if name != "__main__" and self.frozen.is_own(files[name] or "")}

    def _drop_shadowed(self) -> dict[str, ModuleType]:
        """Forget the modules whose names lead to other files on the current search path."""
        own = self.own_modules()
        shadowed = set()
        for name, module in own.items():
            spec = None if "." in name else PathFinder.find_spec(name)
            if spec and spec.origin and spec.origin != module.__file__:
                shadowed.add(name)
        return {name: sys.modules.pop(name) for name in own if name.partition(".")[0] in shadowed}

    def _search_path(self, home: Path, file: str | None) -> list[str]:
        path = Path(os.path.normpath(home / (file or "_")))
        folders = [path.parent, _package_root(path), home, *(self._revision_path if home == self._policy_home else [])]
        return list(dict.fromkeys([*map(os.path.normpath, folders), *self.base_path]))

    def _resolve(self, home: Path, target: str) -> Any:
        place, _, name = target.rpartition(":")
        file = target_file(target)
        sys.path[:] = dict.fromkeys(self._search_path(home, file) + sys.path)
        path = Path(os.path.normpath(home / place))
        if file and str(path) not in self.frozen.texts and not path.is_file():
            raise SetupFault(f"there is no file {file} (looked for {path}).")
        if file and file.endswith(".pickle"):
            folders, pickled = pickle.loads(self.frozen.read(str(path)))
            sys.path += [os.path.normpath(home / folder) for folder in folders]
            return pickle.loads(pickled)
        found: Any = self._import_file(path) if file else importlib.import_module(place)
        for part in name.split("."):
            if not hasattr(found, part):
                public = [word for word in dir(found) if not word.startswith("_")]
                raise SetupFault(f'{place} has no "{name}". {suggestion(part, public)}')
            found = getattr(found, part)
        return found

    def _import_file(self, path: Path) -> ModuleType:
        if path not in self._modules:
            self._modules[path] = _import_file(path)
        return self._modules[path]


def _package_root(path: Path) -> Path:
    return next(folder for folder in path.parents if not (folder / "__init__.py").is_file())


def _import_file(path: Path) -> ModuleType:
    root = _package_root(path)
    if root != path.parent:
        return importlib.import_module(".".join(path.with_suffix("").relative_to(root).parts))
    name = path.stem
    if name in sys.modules:
        if getattr(sys.modules[name], "__file__", None) == str(path):
            return sys.modules[name]
        name = f"{name}_policy"  # such as a policy in random.py
    spec = spec_from_file_location(name, path)
    assert spec and spec.loader
    module = sys.modules[name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
