"""Importing the user's code as it was when the plan was frozen.

Modules keep their real paths, so tracebacks and `Path(__file__).parent` work. Only their text comes from
the plan.
"""

import difflib
import hashlib
import importlib
import io
import linecache
import os
import pickle
import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import PathFinder, SourceFileLoader
from importlib.util import decode_source, module_from_spec, spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import pairsweep
from pairsweep.workers.faults import SetupFault
from pairsweep.workers.job import Job, Policy


def target_file(target: str) -> str | None:
    """The file of "file.py:name". A target can also be "module:name", or the name of a built-in agent."""
    file = target.rpartition(":")[0]
    return file if file.endswith((".py", ".pickle")) else None


def code_source(policy: Policy) -> tuple[str, str, int]:
    """Policies share a host when this is the same."""
    if policy.kind == "command":
        return "", "", policy.cpus  # a host of their own, since it must be able to fork
    return policy.folder, os.path.dirname(os.path.normpath(target_file(policy.target) or "")), policy.cpus


def sha256(path: Path | str) -> str:
    with io.FileIO(path) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _installed_prefixes(job: Job) -> tuple[str, ...]:
    paths = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    paths += [*pairsweep.__path__, os.path.dirname(__file__), "/proc", "/sys", "/dev", "/etc", "/usr/share"]
    paths += [job.site] if job.site else []
    return tuple({os.path.join(form(path), "") for path in paths for form in (os.path.abspath, os.path.realpath)})


class Sources:
    """Takes over this process's imports and working directory, for one code source."""

    def __init__(self, job: Job, policy: Policy) -> None:
        self._job = job
        self._policy_home = job.home / policy.folder
        self._installed = _installed_prefixes(job)
        self._frozen = {self._absolute(name): text for name, text in job.frozen.items()}
        self._watched = {self._absolute(name): digest for name, digest in job.watched.items()}
        self.loaded: dict[str, bytes] = {}
        self._problem_objects: dict[str, Any] = {}
        self._modules: dict[Path, ModuleType] = {}
        if job.site:
            sys.path.insert(0, job.site)
        sys.path += [self._absolute(entry) for entry in job.search_path]
        self.base_path = list(sys.path)
        self._revision_path = self._in_revision(Path(policy.folder)) if policy.commit else []
        self._intercept_imports()
        os.chdir(self._policy_home)
        checkpoints = {os.path.normpath(job.home / c) for lane in job.lanes if (c := lane.policy.checkpoint)}
        for path in self._watched.keys() - checkpoints:
            self.verify(path)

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
        policy_path, home = list(sys.path), self._job.home
        sys.path[:] = self._search_path(home, target_file(target))
        hidden = self._drop_shadowed()
        os.chdir(home)
        try:
            yield
        finally:
            os.chdir(self._policy_home)
            sys.path[:] = dict.fromkeys(policy_path + sys.path)
            self._drop_shadowed()
            sys.modules.update(hidden)

    def verify(self, path: Path | str) -> None:
        """Stop the run if a fingerprinted file is no longer what the plan recorded."""
        digest = self._watched.get(os.path.normpath(path))
        if digest and not (os.path.isfile(path) and (self._untouched(path) or sha256(path) == digest)):
            raise SetupFault(f"{path} changed after the run began. Restore it, or start a new run.")

    def _in_revision(self, folder: Path) -> list[Path]:
        """The revision's counterparts of the folders that make the working tree importable, and its root."""
        # `folder` is .pairsweep/revisions/KEY, then the sweep folder's place in the repository.
        root = self._job.home.joinpath(*folder.parts[:3])
        top = Path(os.path.normpath(self._job.home.joinpath(*[".."] * len(folder.parts[3:]))))
        own = [Path(entry) for entry in sys.path if self.is_own(os.path.join(entry, "")) and ".pairsweep" not in entry]
        inside = [entry.relative_to(top) for entry in own if entry.is_relative_to(top)]
        return [root / entry for entry in (*inside, ".")]

    def _absolute(self, name: str) -> str:
        return os.path.normpath(os.path.join(self._job.project, name))

    def is_own(self, path: str) -> bool:
        """Whether a file is the user's, and not part of Python or an installed package."""
        return not path.startswith(self._installed) and "-packages" + os.sep not in path

    def _untouched(self, path: Path | str) -> bool:
        return os.stat(path).st_ctime < self._job.frozen_at

    def _read(self, path: str) -> bytes:
        text = self._frozen.get(path)
        if text is None:
            if os.stat(path).st_mtime > self._job.frozen_at and path.startswith(str(self._job.home)):
                raise SetupFault(
                    f"{path} changed after the run began, and is imported in a way that the plan could not "
                    "foresee. List it under `files` in the sweep file, and start a new run."
                )
            with io.FileIO(path) as file:
                text = file.readall()
        self.loaded[path] = text
        return text

    def _intercept_imports(self) -> None:
        get_code = SourceFileLoader.get_code

        def frozen_code(loader: SourceFileLoader, name: str) -> CodeType | None:
            path = os.path.abspath(loader.path)
            if not self.is_own(path):
                return get_code(loader, name)
            text = self._read(path)
            code = compile(text, path, "exec", dont_inherit=True)
            linecache.cache[path] = len(text), None, decode_source(text).splitlines(keepends=True), path
            return code

        SourceFileLoader.get_code = frozen_code  # type: ignore[method-assign,assignment]

    def own_modules(self) -> dict[str, ModuleType]:
        files = {name: getattr(module, "__dict__", {}).get("__file__") for name, module in sys.modules.items()}
        own = [name for name, file in files.items() if isinstance(file, str) and os.path.isabs(file)]
        return {name: sys.modules[name] for name in own if name != "__main__" and self.is_own(files[name] or "")}

    def _drop_shadowed(self) -> dict[str, ModuleType]:
        """Forget the modules whose names lead to other files on the current search path."""
        own, shadowed = self.own_modules(), set()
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
        if file and str(path) not in self._frozen and not path.is_file():
            raise SetupFault(f"there is no file {file} (looked for {path}).")
        if file and file.endswith(".pickle"):
            folders, pickled = pickle.loads(self._read(str(path)))
            sys.path += [os.path.normpath(home / folder) for folder in folders]
            return pickle.loads(pickled)
        found: Any = self._import_file(path) if file else importlib.import_module(place)
        for part in name.split("."):
            if not hasattr(found, part):
                close = difflib.get_close_matches(part, dir(found), n=1)
                hint = f' Did you mean "{close[0]}"?' if close else ""
                raise SetupFault(f'{place} has no "{name}".{hint}')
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
