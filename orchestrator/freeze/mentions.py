"""The variables that code names. Nothing else shows which of them a program reads."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from pairsweep.workers.spec.executables import LARGEST_CODE
from pairsweep.workers.spec.variables import is_setting, mentioned


def is_code(path: Path) -> bool:
    """Whether a file that is fingerprinted, and not copied, is a script or a program."""
    runs = path.suffix in (".py", ".sh") or os.access(path, os.X_OK)
    return runs and path.is_file() and path.stat().st_size < LARGEST_CODE


def named_variables(names: Iterable[str], texts: Iterable[bytes]) -> list[str]:
    """The settings among `names` that the texts spell, whole or as far as an underscore, like `"TUNE_" + name`."""
    spellings = {name: {name, *(name[: at.end()] for at in re.finditer(r"(?<=\w)_", name))} for name in names}
    spellings = {name: own for name, own in spellings.items() if is_setting(name)}
    if not spellings:
        return []
    words = set().union(*spellings.values())
    found = set()
    for text in texts:
        found |= mentioned(words, [text])
        # Rust's strings have nothing between them.
        if b"/rustc/" in text:
            found |= {name for name in spellings if os.fsencode(name) in text}
    return sorted(name for name, own in spellings.items() if own & found)
