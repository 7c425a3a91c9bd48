"""The files that a policy is made of, found without building or running it."""

import glob
import os
import re
import sys
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from pairsweep.orchestrator.freeze.fingerprints import texts_in
from pairsweep.orchestrator.freeze.programs.builds import is_made_folder
from pairsweep.orchestrator.freeze.programs.named_files import is_compiled, named_files
from pairsweep.workers.code.imports import imported_files
from pairsweep.workers.spec import words
from pairsweep.workers.spec.job import Policy
from pairsweep.workers.spec.targets import target_file

# Tools that find their own sources, and the recipes that tell them how.
_RECIPES = {
    "make": ("Makefile", "makefile", "GNUmakefile"),
    "cmake": ("CMakeLists.txt",),
    "cargo": ("Cargo.toml", "Cargo.lock", "rust-toolchain", "rust-toolchain.toml", ".cargo/config.toml"),
    "go": ("go.mod", "go.sum"),
    "zig": ("build.zig",),
    "dotnet": ("*.csproj",),
    "mvn": ("pom.xml",),
    "gradle": ("build.gradle", "build.gradle.kts"),
}
# Languages whose compilers find a file's modules among its neighbours. C and C++ name theirs, with #include.
_MODULES = (".rs", ".go", ".java", ".kt", ".cs", ".nim", ".zig", ".hs", ".d", ".swift", ".ml", ".pyx", ".pxd")
UNITS = (".c", ".cc", ".cpp", ".cxx", ".cu", ".f90", ".s", ".S", *_MODULES)
_INCLUDE = re.compile(r'(?:#\s*(?:include|embed)\s*["<]|include(?:_str|_bytes)?!\s*\(\s*"|\bpath\s*=\s*")([^">\n]+)')
_WORD = re.compile(r"[\w./+@*-]+")
_QUOTED = re.compile(r"""["']([^"'\n\0]{1,200})["']""")
_WRITTEN = re.compile(r"""(?:>|\s-o)\s*["']?([\w./+@-]+)""")
_TEXT_BYTES = 10 * 2**20


def policy_sources(policy: Policy, home: Path) -> set[str]:
    """The absolute paths of a policy's sources: what its target names and imports, and what its build reads.

    What a build makes is not among them. A revision's are in its own folder.
    """
    folder = Path(os.path.normpath(home / policy.folder))
    values = [text for text in texts_in(policy.params) if not os.path.isabs(text)]
    if policy.traits.imports_python:
        named = _python_sources(policy.target, folder) | named_files(values, folder)
    else:
        named = named_files([*words.split(policy.target), *values], folder)
    if policy.build:
        named = {path for path in named if _text(path) is not None}
    return named | build_sources(policy.build, folder)


def build_sources(steps: Sequence[str], folder: Path) -> set[str]:
    """The text files that build steps name, and those that these lead to as scripts, recipes, modules or includes."""
    search = _Search(folder)
    search.read_script("\n".join(steps), folder)
    return search.finish()


def build_scripts(steps: Sequence[str], folder: Path) -> list[str]:
    """The text of the shell scripts and makefiles that build steps run."""
    search = _Search(folder)
    search.read_script("\n".join(steps), folder)
    return search.scripts[1:]


def quoted_files(sources: set[str], folder: Path) -> set[str]:
    """The files whose paths stand in quotes in these sources, as in `fopen("params.txt")`."""
    names = {name for path in sources for name in _QUOTED.findall(_text(path) or "")}
    paths = (os.path.normpath(os.path.join(folder, name)) for name in names if not os.path.isabs(name))
    return set(filter(os.path.isfile, paths))


def _python_sources(target: str, folder: Path) -> set[str]:
    roots = [str(folder), str(folder / "src"), *(path for path in sys.path if "site-packages" not in path)]
    roots = [root for root in roots if os.path.isabs(root) and not root.startswith((sys.prefix, sys.base_prefix))]
    if entry := target_file(target):
        path = os.path.normpath(folder / entry)
        start = {path: Path(path).read_bytes()} if os.path.isfile(path) else {}
        roots.insert(0, os.path.dirname(path))
    else:
        start = {str(folder / "-m"): f"import {target.partition(':')[0]}".encode()}
    found = {*start, *imported_files(start, lambda _: True, roots)}
    return set(filter(os.path.isfile, found))


def _text(path: str) -> str | None:
    with suppress(OSError), open(path, "rb") as file:
        start = file.read(1000)
        if not is_compiled(start):
            return (start + file.read(_TEXT_BYTES)).decode(errors="replace")
    return None


class _Search:
    def __init__(self, folder: Path) -> None:
        self.scripts: list[str] = []
        self._found: set[str] = set()
        # The folders that the build names, in which an include may be.
        self._folders = {folder}
        self._includes: set[tuple[Path, str]] = set()
        self._walked: set[tuple[Path, tuple[str, ...]]] = set()

    def read_script(self, script: str, folder: Path) -> None:
        """Add what a shell script or a recipe names."""
        self.scripts.append(script)
        script = re.sub(r"(?m)^\s*#.*|\$\w+", " ", script)
        # What it writes is no source, unless it goes on to compile it.
        names = set(_WORD.findall(script)) - {name for name in _WRITTEN.findall(script) if not name.endswith(UNITS)}
        names |= {name[2:] for name in names if name.startswith("-I")}
        names = {name.lstrip("/") for name in names if name.strip("*/")}
        folders = {folder} | {Path(os.path.normpath(folder / name)) for name in names if os.path.isdir(folder / name)}
        self._folders |= folders
        for name in names:
            for base in folders:
                self._add_matches(name, base, folder)
                for recipe in _RECIPES.get(os.path.basename(name), ()):
                    self._add_matches(recipe, base, base)

    def finish(self) -> set[str]:
        """Follow the includes, now that all the folders are known."""
        while self._includes:
            beside, name = self._includes.pop()
            for base in (beside, *self._folders):
                if not os.path.isabs(name):
                    self._add(os.path.normpath(base / name), base, included=True)
        return self._found

    def _add_matches(self, pattern: str, base: Path, workdir: Path) -> None:
        for match in glob.glob(pattern, root_dir=base):
            self._add(os.path.normpath(base / match), workdir)

    def _add(self, path: str, workdir: Path, included: bool = False) -> None:
        if path in self._found or not os.path.isfile(path) or (text := _text(path)) is None:
            return
        self._found.add(path)
        file = Path(path)
        self._includes |= {(file.parent, name) for name in _INCLUDE.findall(text)}
        if file.suffix in _MODULES:
            self._add_units(file.parent, (file.suffix,))
        elif _is_recipe(file):
            self._add_units(file.parent, UNITS)
            if file.name in (*_RECIPES["make"], *_RECIPES["cmake"]):
                self.read_script(text, file.parent)
        elif not included and (file.suffix in (".sh", ".mk") or text.startswith("#!")):
            self.read_script(text, workdir)

    def _add_units(self, top: Path, suffixes: tuple[str, ...]) -> None:
        if (top, suffixes) not in self._walked:
            self._walked.add((top, suffixes))
            for path in _own_files(top):
                if path.endswith(suffixes):
                    self._add(path, top)


def _is_recipe(file: Path) -> bool:
    return any(file.match(recipes[0]) for recipes in _RECIPES.values()) or file.name in _RECIPES["make"]


def _crate(folder: Path) -> str | None:
    """The name of the Cargo package in a folder, or "" for a bare workspace."""
    with suppress(OSError, ValueError):
        return str(tomllib.loads((folder / "Cargo.toml").read_text()).get("package", {}).get("name", ""))
    return None


def _own_files(top: Path) -> Iterator[str]:
    """The files under a folder, but for those of builds, of a contest's own `tools`, and of copies of its crate."""
    crate = _crate(top)
    for folder, folders, files in os.walk(top):
        here = Path(folder)
        is_tools = here == top / "tools" and "Cargo.toml" in files
        is_copy = crate is not None and _crate(here) == crate
        if here != top and (here.name.startswith(".") or is_tools or is_copy or is_made_folder(here, files)):
            folders.clear()
        else:
            yield from (os.path.join(folder, name) for name in files)
