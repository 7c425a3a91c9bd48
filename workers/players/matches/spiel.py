"""OpenSpiel's games, and its bots as they are."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import numpy as np
import pyspiel

from pairsweep.workers.players.agents.forms import parameters_of
from pairsweep.workers.players.agents.world import Broken
from pairsweep.workers.players.matches.game import refuse_players
from pairsweep.workers.players.matches.rules import RulesGame
from pairsweep.workers.spec.job import Policy, Problem
from pairsweep.workers.spec.text import suggestion

# The methods of a state that tell only what one player knows, by the trait of a game that has them.
_OWN_KNOWLEDGE = {
    "provides_information_state_string": "information_state_string",
    "provides_information_state_tensor": "information_state_tensor",
    "provides_observation_string": "observation_string",
    "provides_observation_tensor": "observation_tensor",
}


class SeatState:
    """Stands for the state of a game with hidden information, and answers only for one seat."""

    def __init__(self, state: Any, seat: int, methods: list[str]) -> None:
        self._seat = seat
        self._answers = {name: getattr(state, name)(seat) for name in methods}

    def current_player(self) -> int:
        return self._seat

    def is_terminal(self) -> bool:
        return False

    is_chance_node = is_simultaneous_node = is_terminal

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("_") or name not in self._answers:
            raise AttributeError(f"state.{name} would show what this game hides from a bot")

        def answer(player: int = self._seat) -> Any:
            if player != self._seat:
                raise ValueError(f"state.{name}({player}) would show what this game hides from a bot")
            return self._answers[name]

        return answer

    def __repr__(self) -> str:
        return str(self._answers.get("information_state_string") or self._answers.get("observation_string"))


class SpielRules:
    """A state is never at a chance node: `initial` and `step` draw until a player is to move."""

    opening = None

    def __init__(self, problem: Problem) -> None:
        assert problem.openspiel
        name = problem.openspiel.partition("(")[0]
        if name not in pyspiel.registered_names():
            import open_spiel.python.games  # noqa: F401 (registers the games that are written in Python)
        if name not in (names := pyspiel.registered_names()):
            raise Broken(f"OpenSpiel has no such game. {suggestion(name, names)}")
        self.game = pyspiel.load_game(name, problem.params) if problem.params else pyspiel.load_game(problem.openspiel)
        if problem.params and name != problem.openspiel:
            raise Broken("give its parameters in its name or as params, not both.")
        refuse_players(self.game.num_players())
        kind = self.game.get_type()
        if kind.chance_mode == pyspiel.GameType.ChanceMode.SAMPLED_STOCHASTIC:
            raise Broken("it draws its luck by itself, so a pair's two games could not share it.")
        self.hidden = kind.information == pyspiel.GameType.Information.IMPERFECT_INFORMATION
        own = [method for trait, method in _OWN_KNOWLEDGE.items() if getattr(kind, trait)]
        self._own_knowledge = ["legal_actions", "legal_actions_mask", *own]

    def initial(self, chance: Any) -> Any:
        return _settled(self.game.new_initial_state(), chance)

    def turn(self, state: Any) -> int | tuple[int, int]:
        player: int = state.current_player()
        return (0, 1) if player < 0 else player

    def actions(self, state: Any, seat: int | None = None) -> Any:
        if seat is None:
            return state.legal_actions()
        # Where both move at once, one of them may have nothing to choose.
        return state.legal_actions(seat) or [pyspiel.INVALID_ACTION]

    def step(self, state: Any, action: Any, chance: Any) -> tuple[Any, Any, bool]:
        state = state.clone()
        if type(action) is tuple:
            state.apply_actions(list(action))
        else:
            state.apply_action(action)
        done = _settled(state, chance).is_terminal()
        return state, state.returns() if done else 0, done

    def observe(self, state: Any, seat: int) -> Any:
        return SeatState(state, seat, self._own_knowledge) if self.hidden else state


def _settled(state: Any, chance: Any) -> Any:
    while state.is_chance_node():
        state.apply_action(pyspiel.sample_action(state.chance_outcomes(), chance("openspiel").random())[0])
    return state


class SpielGame(RulesGame):
    def __init__(self, problem: Problem) -> None:
        super().__init__(problem, SpielRules(problem))

    def names(self, seat: int, action: Any) -> list[str]:
        return [self.state.action_to_string(seat, action), str(action)]

    def agent(self, policy: Policy, target: Any, params: dict[str, Any]) -> Any:
        if callable(target) and {"game", "player_id"} & (parameters_of(target).keys() - params.keys()):
            return SpielAgent(self.model, target, params)
        return super().agent(policy, target, params)


class SpielAgent:
    """Makes one of OpenSpiel's bots for each game, from a class or a function that takes `game` or `player_id`."""

    def __init__(self, rules: SpielRules, target: Any, params: dict[str, Any]) -> None:
        self._rules = rules
        self._target = target
        self._params = params
        self._wanted = parameters_of(target).keys() - params.keys()
        if not callable(getattr(self._make(0, 0), "step", None)):
            raise TypeError("it takes game or player_id, but does not give a bot with step(state)")

    def _make(self, seat: int, seed: int) -> Any:
        rng = np.random.RandomState(seed)
        offered = {"game": self._rules.game, "player_id": seat, "rng": rng, "random_state": rng, "seed": seed >> 1}
        return self._target(**deepcopy(self._params), **{name: offered[name] for name in self._wanted & offered.keys()})

    def fresh(self, ctx: Any, policy_seed: int) -> Callable[[Any], Any]:
        bot = self._make(ctx.seat, policy_seed)
        game = self._rules.game
        if self._rules.hidden or game.get_type().dynamics != pyspiel.GameType.Dynamics.SEQUENTIAL:
            return bot.step
        known = game.new_initial_state()

        def decide(state: Any) -> Any:
            for action in state.history()[len(known.history()) :]:
                if hasattr(bot, "inform_action"):
                    bot.inform_action(known, known.current_player(), action)
                known.apply_action(action)
            legal = state.legal_actions()
            if (action := bot.step(state)) in legal:
                known.apply_action(action)
            return action

        return decide
