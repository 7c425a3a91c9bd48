"""Users' text, made fit to print in a message."""

import difflib
import re
from collections.abc import Iterable

# Control codes, and the marks that reorder text.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# What stands for the middle of a stream that is too long to keep.
LEFT_OUT = b"\n[... the middle is left out ...]\n"


def printable(text: str) -> str:
    """Control codes as their escapes, so that they are shown and not obeyed. Tabs and newlines stay."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def one_line(text: str) -> str:
    return printable(text).replace("\n", "\\n").replace("\t", " ")


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def suggestion(wrong: str, known: Iterable[str]) -> str:
    """The sentence that follows "unknown ...": the nearest known word, or all of them."""
    words = list(known)
    by_lower_case = {word.lower(): word for word in words}
    if close := difflib.get_close_matches(wrong.lower(), by_lower_case, n=1):
        return f'Did you mean "{by_lower_case[close[0]]}"?'
    return f"Expected one of: {', '.join(words[:20])}{', ...' if len(words) > 20 else ''}."
