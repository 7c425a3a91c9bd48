"""What a referee and its bots need from a game, whoever wrote it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

from pairsweep.workers.players.agents.contexts import AgentContext
from pairsweep.workers.players.agents.forms import Agent
from pairsweep.workers.players.agents.values import position, shown
from pairsweep.workers.players.agents.world import ILLEGAL, Broken
from pairsweep.workers.players.meter import Meter
from pairsweep.workers.spec.job import Lane, Policy, Problem

Seats = tuple[int, ...]
# A seat's legal actions, or None where they cannot be listed.
Legal = Sequence[Any] | None


def refuse_players(count: int) -> None:
    if count != 2:
        raise Broken(f"it has {count} player{'s' if count != 1 else ''}, and matches are for two.")


class Game(ABC):
    """The referee's copy plays one game at a time. A bot's copy only equips the bot."""

    # The rules as `initial`, `turn`, `actions` and `step`, if a bot can plan with them.
    model: Any = None
    # Whether a seat sees less than the whole state.
    hidden = False
    # Whether this game has drawn chance in play, or for a hidden deal. A start that both seats see is an opening.
    lucky = False
    # What came with the observation that a bot is deciding on.
    info: Mapping[str, Any] = {}
    mask: Any = None

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.points = [0.0, 0.0]

    @abstractmethod
    def start(self, seed: int, opening: str | None) -> str | None:
        """Begin a game. Returns what is left of the opening to be played as moves."""

    @abstractmethod
    def seats(self) -> Seats:
        """Who moves now: one seat or both, or none when the game is over."""

    @abstractmethod
    def legal(self, seat: int) -> Legal: ...

    @abstractmethod
    def view(self, seat: int) -> tuple[Any, Mapping[str, Any]]:
        """A seat's observation, and its info."""

    @abstractmethod
    def play(self, actions: Sequence[Any]) -> None:
        """Play an action for each of `seats()`, and add to `points`."""

    def names(self, seat: int, action: Any) -> list[str]:
        """How an openings file may spell a legal action. A replay shows the first."""
        if type(action) is int:
            return [str(action)]
        text = action if isinstance(action, str) else shown(action)
        return [text, text.replace(" ", "")]

    def attend(self, seat: int, info: Mapping[str, Any], legal: Legal) -> None:
        """In a bot's copy: keep what came with an observation, for an agent that takes `info` or `action_masks`."""
        self.info = info

    def admit(self, seat: int, proposed: Any, legal: Legal) -> Any:
        """A bot's action as the referee takes it: its place among the legal ones. Or else `ILLEGAL`."""
        assert legal is not None
        choice = position(proposed, legal)
        return ILLEGAL if choice is None else choice

    def expected(self, seat: int, legal: Legal) -> str:
        return f"one of {shown(legal)}"

    @abstractmethod
    def context(self, lane: Lane, meter: Meter, policy_seed: int, seat: int) -> AgentContext: ...

    def agent(self, policy: Policy, target: Any, params: dict[str, Any]) -> Any:
        """The bot that a target names, as something with `fresh(ctx, policy_seed)`."""
        world: Any = self  # an agent asks a world only for its info and spaces
        return Agent(policy, target, params, world)
