"""Making the game that a problem declares, and reading what its referee sends."""

import io
import pickle
import sys
from functools import reduce
from types import ModuleType
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from pairsweep.workers.code.loader import Sources
from pairsweep.workers.players.agents.world import Broken, world_fault
from pairsweep.workers.players.matches.game import Game
from pairsweep.workers.players.matches.rules import RulesGame, UsersRules
from pairsweep.workers.spec.job import Problem
from pairsweep.workers.system.stopwatch import uncharged


class _Unpickler(pickle.Unpickler):
    modules: dict[str, ModuleType]

    def find_class(self, module: str, name: str) -> Any:
        if module in self.modules:
            return reduce(getattr, name.split("."), self.modules[module])
        return super().find_class(module, name)


class LoadedGame(NamedTuple):
    game: Game
    # The game's modules whose names lead elsewhere in this process, as they do in a bot's revision.
    modules: dict[str, ModuleType]

    def unpickle(self, message: bytes) -> Any:
        if not self.modules:
            return pickle.loads(message)
        unpickler = _Unpickler(io.BytesIO(message))
        unpickler.modules = self.modules
        return unpickler.load()


# A process loads each game once, however many lanes play it.
_LOADED: WeakKeyDictionary[Sources, dict[str | None, LoadedGame]] = WeakKeyDictionary()


def load_game(problem: Problem, sources: Sources) -> LoadedGame:
    loaded = _LOADED.setdefault(sources, {})
    if problem.name not in loaded:
        try:
            with uncharged(), sources.as_problem(next(iter(problem.targets), "")):
                game = _make(problem, sources)
                modules = sources.own_modules()
        except Exception as error:
            raise world_fault(problem, "to load", error) from error
        hidden = {name: module for name, module in modules.items() if sys.modules.get(name) is not module}
        loaded[problem.name] = LoadedGame(game, hidden)
    return loaded[problem.name]


def _make(problem: Problem, sources: Sources) -> Game:
    name = problem.declaration[0]
    if not problem.openspiel and ":" not in name:
        example = "game.py:ConnectFour" if problem.game else "pettingzoo.classic.connect_four_v3:env"
        raise Broken(f'it names nothing to call. Write it like "{example}".')
    if problem.game:
        return RulesGame(problem, UsersRules(sources.problem_object(name), problem))
    try:
        if problem.openspiel:
            from pairsweep.workers.players.matches.spiel import SpielGame

            return SpielGame(problem)
        from pairsweep.workers.players.matches.zoo import ZooGame
    except ModuleNotFoundError as error:
        extra = problem.traits.keys[0]
        raise Broken(f'{error.name} is not installed. Run: pip install "pairsweep[{extra}]"') from None
    return ZooGame(problem, sources.problem_object(name))
