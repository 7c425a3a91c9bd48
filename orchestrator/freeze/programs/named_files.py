"""Finding the user's files that a command line runs or reads."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from pairsweep.orchestrator.freeze.fingerprints import refuse_large
from pairsweep.workers.code.imports import imported_files

SCRIPT_SUFFIXES = (".py", ".sh", ".jar", ".js", ".mjs", ".ts", ".rb", ".jl", ".lua", ".pl")
_SHELLS = ("sh", "bash", "dash", "zsh")
_SHELL_SCRIPT = re.compile(rb"#!.*\b(?:ba|da|z)?sh\b")
# A path, and before it what would make it a file to be written.
_MENTION = re.compile(r"(>\s*\"?|-o\s+|\btee\s+)?([\w./+@-]+)")


def named_files(words: Sequence[str], folder: Path) -> set[str]:
    """The files that these words name, and the scripts, modules and classes that those lead to."""
    found: set[str] = set()
    unread = [*_direct(words, folder)]
    while unread:
        path = os.path.normpath(unread.pop())
        if path in found or not os.path.isfile(path) or _is_installed(Path(path), folder):
            continue
        found.add(path)
        with open(path, "rb") as file:
            first = file.readline(200)
        is_python = path.endswith(".py") or (first.startswith(b"#!") and b"python" in first)
        is_shell = path.endswith(".sh") or _SHELL_SCRIPT.match(first)
        if is_python or is_shell:
            refuse_large(os.path.getsize(path))
        if is_python:
            found.update(_imports(path, Path(path).read_bytes(), folder))
        elif is_shell:
            script = Path(path).read_text(errors="replace")
            unread += [file for base in (folder, Path(path).parent) for file in _mentioned(script, base)]
    return found


def is_compiled(text: bytes) -> bool:
    return b"\0" in text[:1000]


def _mentioned(script: str, folder: Path) -> Iterator[Path]:
    """The files in `folder` that a shell script seems to read. `$(dirname "$0")/a.out` counts."""
    mentions = _MENTION.findall(re.sub(r"(?m)^\s*#.*|\$\w+", " ", script))
    paths = [(bool(writes), folder / name.lstrip("/")) for writes, name in mentions]
    return filter(os.path.isfile, {path for _, path in paths} - {path for writes, path in paths if writes})


def _direct(words: Sequence[str], folder: Path) -> Iterator[Path]:
    programs = [os.path.basename(word) for word in words]
    for before, word in zip(["", *words], words, strict=False):
        yield folder / word
        yield folder / word.partition("=")[2]
        if before == "-m":
            text = f"import {word}.__main__".encode()
            yield from map(Path, _imports(str(folder / "-m"), text, folder))
        elif (before in ("-c", "-lc", "-ec") and set(programs) & set(_SHELLS)) or before == "-exec":
            yield from _mentioned(word, folder)
        elif before in ("-cp", "-classpath", "--class-path"):
            for entry in word.split(os.pathsep):
                yield from (folder / entry, *(folder / entry).glob("*.class"))
                if entry != ".":
                    yield from (folder / entry).rglob("*.class")
    if "java" in programs and "-jar" not in words:
        yield from folder.glob("*.class")


def _imports(path: str, text: bytes, folder: Path) -> set[str]:
    return set(imported_files({path: text}, lambda _: True, [os.path.dirname(path), str(folder)])) - {path}


def _is_installed(path: Path, folder: Path) -> bool:
    """An interpreter or a system's tool, which would not work as a copy."""
    if path.is_relative_to(folder):
        return any((path.parent.parent / mark).exists() for mark in ("pyvenv.cfg", "conda-meta"))
    return path.parent.name in ("bin", "sbin") or path.is_relative_to("/proc") or path.is_relative_to("/sys")
