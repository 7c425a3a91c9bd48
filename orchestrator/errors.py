"""The errors that are shown as a message, without a traceback."""

import difflib
from collections.abc import Iterable


class PairsweepError(Exception):
    exit_status = 1


class BadInput(PairsweepError):
    """Something the user gave is wrong. Nothing was started or changed."""

    exit_status = 2


class Stopped(PairsweepError):
    """The run cannot go on now. What it finished is kept."""


class Interrupted(PairsweepError):
    exit_status = 130


def suggestion(wrong: str, known: Iterable[str]) -> str:
    """The sentence that follows "unknown ...": the nearest known word, or all of them."""
    words = list(known)
    by_lower_case = {word.lower(): word for word in words}
    if close := difflib.get_close_matches(wrong.lower(), by_lower_case, n=1):
        return f'Did you mean "{by_lower_case[close[0]]}"?'
    return f"Expected one of: {', '.join(words[:20])}{', ...' if len(words) > 20 else ''}."
