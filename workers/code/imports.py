"""Following import statements without running them, to find what a policy will import only later."""

import ast
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path


def imported_files(
    sources: dict[str, bytes], is_own: Callable[[str], bool], search_path: Sequence[str] | None = None
) -> dict[str, bytes]:
    """`sources`, and every file of the user's that they mention in an import, by absolute path."""
    folders = [Path(folder) for folder in search_path or sys.path if is_own(os.path.join(folder, ""))]
    found = dict(sources)
    unread = list(sources)
    while unread:
        path = unread.pop()
        for level, name in imports_in(found[path]):
            parents = Path(path).parents
            for folder in [parents[min(level, len(parents)) - 1]] if level else [*folders, parents[0]]:
                files = list(_module_files(folder, name))
                for file in files:
                    if str(file) not in found:
                        found[str(file)] = file.read_bytes()
                        unread.append(str(file))
                if files:
                    break
    return found


def imports_in(source: bytes) -> Iterator[tuple[int, str]]:
    with suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                yield from ((0, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from ((node.level, f"{node.module or ''}.{alias.name}") for alias in node.names)


def _module_files(folder: Path, name: str) -> Iterator[Path]:
    for part in filter(None, name.split(".")):
        folder = Path(os.path.abspath(folder / part))
        yield from (file for file in (folder / "__init__.py", Path(f"{folder}.py")) if file.is_file())
