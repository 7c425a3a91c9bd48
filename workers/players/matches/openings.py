"""Where a seed's two games begin: a line of the openings file, and then random moves."""

from pathlib import Path
from random import Random
from typing import Any

from pairsweep.workers.code.loader import Sources
from pairsweep.workers.players.agents.values import shown
from pairsweep.workers.players.agents.world import Broken
from pairsweep.workers.players.matches.game import Game
from pairsweep.workers.spec.faults import ProblemFault
from pairsweep.workers.spec.job import Problem
from pairsweep.workers.spec.matches import read_openings

_TRIES = 100


class Openings:
    def __init__(self, problem: Problem, home: Path, sources: Sources) -> None:
        self._problem = problem
        self.lines: list[str] = []
        if problem.openings:
            sources.unchanged.verify(home / problem.openings)
            try:
                self.lines = read_openings(home / problem.openings)
            except ValueError as error:
                raise ProblemFault(f"{problem.place}.openings: {error}") from None

    def line(self, seed: int) -> str | None:
        return self.lines[seed % len(self.lines)] if self.lines else None

    def begin(self, game: Game, seed: int) -> list[str]:
        """Start a game and play its opening. Returns the moves, as text."""
        random = Random(f"opening {seed}")
        for _ in range(_TRIES):
            played = _play_written(game, game.start(seed, self.line(seed)) or "")
            for _ in range(self._problem.opening_moves):
                if seats := game.seats():
                    played += _play(game, [random.choice(_listed(game, seat)) for seat in seats])
            if game.seats():
                return played
        raise Broken(f"{_TRIES} random openings in a row ended the game. Lower opening_moves.")


def _listed(game: Game, seat: int) -> Any:
    if (legal := game.legal(seat)) is None:
        raise Broken("openings need actions that can be listed.")
    return legal


def _play(game: Game, actions: list[Any]) -> list[str]:
    names = [game.names(seat, action)[0] for seat, action in zip(game.seats(), actions, strict=True)]
    game.play(actions)
    return names


def _play_written(game: Game, line: str) -> list[str]:
    words = line.split()
    played: list[str] = []
    while (seats := game.seats()) and len(played) < len(words):
        if len(words) - len(played) < len(seats):
            raise Broken(f'the opening "{line}" lacks the second seat\'s half of its last move.')
        moves = zip(seats, words[len(played) :], strict=False)
        played += _play(game, [_named(game, seat, word, line) for seat, word in moves])
    if not seats:
        raise Broken(f'the opening "{line}" ends the game.' if line else "it is over before the first move.")
    return played


def _named(game: Game, seat: int, word: str, line: str) -> Any:
    legal = _listed(game, seat)
    for action in legal:
        if word in game.names(seat, action):
            return action
    raise Broken(f'"{word}" in the opening "{line}" is not one of the legal moves, {shown(legal)}.')
