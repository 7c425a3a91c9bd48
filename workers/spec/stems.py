"""Whether code spells a file's name, leaving out the numbers and the suffix, which it may compute."""

import os
import re
from collections.abc import Sequence
from pathlib import PurePath


def stem(path: str) -> str:
    """The leading letters of a path's name, or of its last folder that has any."""
    return next(iter(stems(path)), path)


def stems(path: str) -> list[str]:
    """The leading letters of a path's name and of each of its folders, the name's first."""
    return [found[0] for part in reversed(PurePath(path).parts) if (found := re.search(r"[^\W\d_]+", part))]


def spells(word: str, texts: Sequence[bytes]) -> bool:
    spelling = os.fsencode(word)
    return any(spelling in text and re.search(re.escape(spelling) + rb"(?![a-z])", text) for text in texts)
