"""Reading scores and metrics from what programs print."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from pairsweep.workers.players.commands.streams import Stream

MAX_METRICS = 100
_NUMBER = (
    r"[+-]?(?>\d{1,3}(?:,\d{3})+(?!\d)(?:\.\d+)?|(?:\d+(?:\.\d+)?|\.\d+)(?:[eE][+-]?\d+)?"
    r"|(?i:nan|inf(?:inity)?)\b)(?!x[0-9a-fA-F]|\.\d)"
)
# The contests' own spelling outranks the others, which are often debug lines.
_SPELLINGS = [
    re.compile(rf"Score[ \t]*=[ \t]*({_NUMBER})", re.ASCII),
    re.compile(rf"(?i:score)[ \t]*[=:][ \t]*({_NUMBER})", re.ASCII),
]
# What may stand before the word on its line: nothing, a NUL, a field, a [tag] or a colour. Not "best_" or "Best ".
_BEFORE = re.compile(r"(?:^|[\0,;|\]]|\x1b\[[\d;]*m)\s*(?:(?:final|total) )?\Z", re.IGNORECASE)
_BARE = re.compile(_NUMBER, re.ASCII)
_WHOLE = re.compile(r"([+-]?\d{1,300})(?:\.0*)?")
_DATA = re.compile(r"\[DATA\][ \t]+([^\s=]+)[ \t]*=[ \t]*([^\r\n]*)")
_SIMULATIONS = re.compile(r"^[ \t]*Simulations[ \t]*=[ \t]*(\d[\d,]*(?:\.\d+)?(?:[eE]\+?\d+)?)", re.MULTILINE)

Score = int | float


def number(text: str) -> Score | None:
    """Whole numbers stay exact, however large."""
    if text.isdecimal() and len(text) < 20:
        return int(text)
    text = text.strip()
    if _BARE.fullmatch(text):
        text = text.replace(",", "")
    try:
        return int(whole[1]) if (whole := _WHOLE.fullmatch(text)) else float(text)
    except ValueError:
        return None


def _labelled(text: str, spelling: re.Pattern[str]) -> str | None:
    for found in reversed(list(spelling.finditer(text))):
        before = text[max(found.start() - 200, 0) : found.start()]
        if before[-1:] in "\n" or _BEFORE.search(before.replace("\r", "\n").rpartition("\n")[2]):
            return found[1]
    return None


def _custom(text: str, pattern: re.Pattern[str]) -> str | None:
    group = "score" if "score" in pattern.groupindex else 1
    matches = [found[group] for found in pattern.finditer(text.replace("\r\n", "\n")) if found[group]]
    return matches[-1] if matches else None


class ScoreReader:
    def __init__(self, pattern: str | None) -> None:
        self._patterns = [re.compile(pattern, re.MULTILINE)] if pattern else _SPELLINGS
        self._find = _custom if pattern else _labelled
        self.expected = f"line that matches {pattern}" if pattern else '"Score = N" line'

    def read(self, streams: Sequence[Stream], bare: Sequence[Stream] = ()) -> Score | None:
        """The last score of the first stream that has one. One of `bare` may also be a number and nothing else."""
        for pattern in self._patterns:
            for stream in streams:
                for block in stream.blocks():
                    if (text := self._find(block, pattern)) is not None:
                        return number(text)
        if self._patterns is _SPELLINGS:
            for stream in bare:
                if _BARE.fullmatch(text := stream.excerpt(400).decode(errors="replace").strip()):
                    return number(text)
        return None


def is_score_line(line: str) -> bool:
    return bool(_labelled(line, _SPELLINGS[1]) or _BARE.fullmatch(line))


def read_metrics(streams: Iterable[Stream]) -> dict[str, Any]:
    """`[DATA] key = value` and `Simulations = N` lines. A key's last value in its first stream counts."""
    metrics: dict[str, Any] = {}
    for stream in streams:
        for block in stream.blocks():
            found = dict(_DATA.findall(block)) if "[DATA]" in block else {}
            if "Simulations" in block and (counts := _SIMULATIONS.findall(block)):
                found["simulations"] = counts[-1]
            for key, text in found.items():
                if key not in metrics and key != "score" and len(metrics) < MAX_METRICS:
                    value = number(text)
                    metrics[key] = text.strip() if value is None else value
    return metrics
