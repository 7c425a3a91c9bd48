"""Finding the user's files that a command line runs or reads."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from pairsweep.workers.code.imports import imported_files

SCRIPT_SUFFIXES = (".py", ".sh", ".jar", ".js", ".mjs", ".ts", ".rb", ".jl", ".lua", ".pl")
_SOURCES = ".c .cc .cpp .cxx .h .hh .hpp .hxx .inc .rs .go .java .kt .cs .nim .zig .hs"
SOURCE_SUFFIXES = tuple(_SOURCES.split())
_SHELLS = ("sh", "bash", "dash", "zsh")
_SHELL_SCRIPT = re.compile(rb"#!.*\b(?:ba|da|z)?sh\b")
# A path, and before it what would make it a file to be written.
_MENTION = re.compile(r"(>\s*\"?|-o\s+|\btee\s+)?([\w./+@-]+)")
# Where programs write rather than read.
_WRITTEN = re.compile(r"(?:^|[/.])(?:out|outputs?|err|logs?|tmp|debug|results?|cache)(?:$|[/.])")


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
        if path.endswith(".py") or (first.startswith(b"#!") and b"python" in first):
            found.update(_imports(path, Path(path).read_bytes(), folder))
        elif path.endswith(".sh") or _SHELL_SCRIPT.match(first):
            script = Path(path).read_text(errors="replace")
            unread += [file for base in (folder, Path(path).parent) for file in _mentioned(script, base)]
    return found


def is_compiled(text: bytes) -> bool:
    return b"\0" in text[:1000]


def named_sources(steps: Sequence[str], folder: Path) -> set[str]:
    """The sources that build steps name."""
    return {os.path.normpath(path) for path in _mentioned("\n".join(steps), folder) if path.suffix in SOURCE_SUFFIXES}


def spelled_files(text: bytes, folder: Path) -> set[str]:
    """The files in `folder`'s subfolders whose paths stand in a program's text, as in `fopen("data/weights.bin")`."""
    found = set()
    for name in (entry.name for entry in os.scandir(folder) if entry.is_dir() and entry.name[0] != "."):
        for spelled in set(re.findall(re.escape(os.fsencode(name)) + rb"/[\w./+\x80-\xff-]{1,200}", text)):
            # Rust and Go put nothing between one string and the next.
            starts = (os.path.join(folder, os.fsdecode(spelled[:end])) for end in range(len(spelled), len(name), -1))
            path = next(filter(os.path.isfile, starts), None)
            if not path or path.endswith(SOURCE_SUFFIXES) or _WRITTEN.search(os.path.relpath(path, folder)):
                continue
            if not _is_installed(Path(path), folder):
                found.add(os.path.normpath(path))
    return found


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
