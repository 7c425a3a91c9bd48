"""What passed between a referee and its bots, and the readings of that by which a repeated game is known.

A line may hold more than a move, such as a timing, a node count or the time left. So no one reading finds every repeat.
"""

import re
from collections.abc import Sequence
from hashlib import blake2b
from itertools import groupby, islice, zip_longest

from pairsweep.workers.spec.matches import sealed

# A bare "3s" could be a card.
_DURATION = re.compile(r"(?<![\d.])(\d[\d.]* ?(m|µ|u|n)s|\d+\.\d+ ?s)\b".encode())
_KEPT_BYTES = 2**18
_FIRST_MOVES = 8
_MOST_WORDS = 16


class Transcript:
    """One bot's side of a game."""

    def __init__(self) -> None:
        self.heard = blake2b()
        self._start = bytearray()
        self._rest = blake2b()

    def say(self, chunk: bytes) -> None:
        room = _KEPT_BYTES - len(self._start)
        self._start += chunk[:room]
        if len(chunk) > room:
            self._rest.update(chunk[room:])

    def said(self) -> bytes:
        """What the bot wrote, without durations. All past the start of a very long game is in a digest."""
        text = _DURATION.sub(b"", self._start)
        return text if len(self._start) < _KEPT_BYTES else text + self._rest.digest()


def _moves_in(texts: Sequence[bytes]) -> list[list[list[bytes]]]:
    """Each bot's lines, up to the first word that either bot changes more than once. Comments come after a move."""
    bots = [[line.split() for line in text.splitlines()] for text in texts]
    changing = [
        place
        for lines in bots
        for place, words in enumerate(islice(zip_longest(*lines), _MOST_WORDS))
        if len(list(groupby(filter(None, words)))) > 2
    ]
    kept = min(changing) + 1 if changing else None
    return [[line[:kept] for line in lines] for lines in bots]


def game_digest(opening: str | None, bots: Sequence[Transcript], points: tuple[float, float] | None) -> str:
    """Three readings: all that the bots wrote, all that they were told, and their moves."""
    texts = [bot.said() for bot in bots]
    moves = _moves_in(texts)
    said = opening, [blake2b(text).digest() for text in texts]
    told = "told", opening, [bot.heard.digest() for bot in bots]
    # The later moves count as the ending. So words that are no moves show themselves, by games of several lengths.
    first_moves = "moves", opening, [own[:_FIRST_MOVES] for own in moves]
    readings = (said, points), (told, points), (first_moves, (moves, points))
    return " ".join(sealed(repr(course).encode(), ending) for course, ending in readings)
