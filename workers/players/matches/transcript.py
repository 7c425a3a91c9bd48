"""What passed between a referee and its bots, and the readings of that by which a repeated game is known.

A line may hold more than a move, such as a timing, a node count or the time left. So no one reading finds every repeat.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from hashlib import blake2b
from itertools import groupby, islice, zip_longest

from pairsweep.workers.spec.matches import sealed

# A bare "3s" could be a card.
_DURATION = re.compile(r"(?<![\d.])(\d[\d.]* ?(m|µ|u|n)s|\d+\.\d+ ?s)\b".encode())
_KEPT_BYTES = 2**18
_FIRST_MOVES = 8
_MOST_WORDS = 16
_MOST_PARTS = 4
# The words of each line.
_Lines = list[list[bytes]]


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


def _changing_places(bots: Sequence[_Lines]) -> dict[int, list[list[bytes]]]:
    """The places in a line where either bot changes its word more than once, and the words of each bot that does."""
    changing = defaultdict(list)
    for lines in bots:
        for place, column in enumerate(islice(zip_longest(*lines), _MOST_WORDS)):
            words = [word for word, _ in groupby(filter(None, column))]
            if len(words) > 2:
                changing[place].append(words)
    return changing


def _is_counter(words: list[bytes]) -> bool:
    ordered = sorted(words, key=lambda word: (len(word), word))
    return words in (ordered, ordered[::-1])


def _possible_moves(texts: Sequence[bytes]) -> Iterator[list[_Lines]]:
    """Each bot's lines up to the first changing word, since comments mostly follow a move. Then later ones alone."""
    bots = [[line.split() for line in text.splitlines()] for text in texts]
    changing = _changing_places(bots)
    places = sorted(changing)
    parts = [slice(places[0] + 1 if places else None)]
    parts += [slice(place, place + 1) for place in places[1:] if not all(map(_is_counter, changing[place]))]
    for part in parts[:_MOST_PARTS]:
        yield [[line[part] for line in lines] for lines in bots]


def game_digest(opening: str | None, bots: Sequence[Transcript], points: tuple[float, float] | None) -> str:
    """The readings: all that the bots wrote, all that they were told, and whatever may be their moves."""
    texts = [bot.said() for bot in bots]
    said = opening, [blake2b(text).digest() for text in texts]
    told = "told", opening, [bot.heard.digest() for bot in bots]
    readings: list[tuple[object, object]] = [(said, points), (told, points)]
    for moves in _possible_moves(texts):
        # The later moves count as the ending. So words that are no moves show themselves, by games of several lengths.
        first_moves = "moves", opening, [own[:_FIRST_MOVES] for own in moves]
        readings.append((first_moves, (moves, points)))
    return " ".join(sealed(repr(course).encode(), ending) for course, ending in readings)
