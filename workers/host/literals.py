"""Finding the files and variables that sources spell out. Native code and other processes read them unseen."""

import ast
import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cache

_LONGEST_PATH = 255


@cache
def literals_in(source: bytes) -> frozenset[str]:
    """The short texts in a source, leaving out what only runs when it is the main program."""
    with suppress(SyntaxError, ValueError):
        return frozenset(_texts(ast.parse(source)))
    return frozenset()


def _texts(tree: ast.AST) -> Iterator[str]:
    nodes = [tree]
    while nodes:
        node = nodes.pop()
        if isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'":
            nodes += node.orelse
        elif not isinstance(node, ast.Constant):
            nodes += ast.iter_child_nodes(node)
        elif isinstance(node.value, str) and len(node.value) <= _LONGEST_PATH:
            yield node.value


def named_files(texts: Collection[str], folders: Iterable[str], home: str) -> set[str]:
    """The files, if not empty, that texts name from these folders or from a folder that another text names."""
    names = {os.path.normpath(text) for text in texts if text.strip("./") and (text.startswith(home) or text[0] != "/")}
    paths = _found(names, folders)
    paths |= _found(names, filter(os.path.isdir, paths))
    return {path for path in paths if os.path.isfile(path) and os.path.getsize(path)}


def _found(names: set[str], folders: Iterable[str]) -> set[str]:
    paths = set()
    for folder in folders:
        with suppress(OSError):
            # One listing rules out most texts, of which a large package has thousands.
            starts = {"", "..", *os.listdir(folder)}
            paths |= {os.path.normpath(os.path.join(folder, name)) for name in names if name.split("/")[0] in starts}
    return paths
