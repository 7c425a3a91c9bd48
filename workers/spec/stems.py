"""Whether code spells a file's name, leaving out the numbers and the suffix, which it may compute."""

import os
import re
from collections.abc import Sequence
from pathlib import PurePath


def stem(path: str) -> str:
    """The leading letters of a path's name, or of its last folder that has any."""
    words = (re.search(r"[^\W\d_]+", part) for part in reversed(PurePath(path).parts))
    return next((found[0] for found in words if found), path)


def shape(path: str) -> str:
    """A path without its numbers, so that one seed's file stands for every seed's."""
    return re.sub(r"\d+", "#", path)


def spells(word: str, texts: Sequence[bytes]) -> bool:
    spelling = os.fsencode(word)
    return any(spelling in text and re.search(re.escape(spelling) + rb"(?![a-z])", text) for text in texts)
