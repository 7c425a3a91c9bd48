"""What an episode needs from a simulator or an environment."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from numbers import Real
from random import Random
from typing import Any

from pairsweep.workers.players.agents.contexts import AgentContext
from pairsweep.workers.players.agents.values import shown
from pairsweep.workers.spec.faults import ProblemFault, user_traceback
from pairsweep.workers.spec.job import Problem

ILLEGAL = object()


class Broken(Exception):
    """The world broke its contract. The message says how."""


def world_fault(problem: Problem, when: str, error: BaseException, what: str | None = None) -> ProblemFault:
    cause = f" {error}" if isinstance(error, Broken) else f"\n{user_traceback(error)}"
    return ProblemFault(f"{problem.place}: {what or problem.declaration[0]} failed {when}:{cause}")


def as_reward(value: Any) -> float:
    if isinstance(value, int | float) and value == value:
        return float(value)
    number = value.item() if getattr(value, "size", None) == 1 else value
    if not isinstance(number, Real) or number != number:
        raise Broken(f"the reward is {shown(value)}, not a number.")
    return float(number)


class World(ABC):
    """Plays one episode at a time. An exception from it is never the policy's fault."""

    # Whether the last step reached a terminal state, and not a time limit.
    terminated = False
    # The hidden state, where there is one to show.
    state: Any = None
    info: Mapping[str, Any] = {}
    # Whether its agent takes `action_masks`, and then the mask for the coming step, where it has one.
    masking = False
    mask: Any = None
    # Whether the last step lost a life, and the episode goes on with the next.
    new_life = False
    # Whether it is known to keep nothing from one episode to the next, and to share nothing with its twins.
    reusable = False
    # The environment's own `step`, if that is known to keep Gymnasium's contract, never to hang, and to need no
    # wrapper but the `horizon`.
    bare_step: Callable[[Any], Any] | None = None
    # The least and the greatest action, if each is an array of one float.
    interval: tuple[float, float] | None = None
    # What its agents get as `ctx`.
    context_type: type[AgentContext]

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        # The most steps that an episode can have, if that is known.
        self.horizon = problem.max_steps

    @abstractmethod
    def reset(self, seed: int) -> Any:
        """Begin an episode, and return its first observation."""

    @abstractmethod
    def admit(self, action: Any) -> Any:
        """The action as the world takes it, or `ILLEGAL`."""

    def admit_all(self, actions: Any) -> list[Any] | None:
        """The actions as worlds like this one take them, if it is quick to see that all are legal."""
        return None

    def close(self) -> None:  # noqa: B027
        """Let go of whatever it has open, until the next `reset`."""

    def wrap(self, wrappers: list[Callable[[Any], Any]]) -> None:
        """Put a policy's wrappers around it. A sweep allows them only where this is overridden."""
        raise NotImplementedError

    def film(self, on_frame: Callable[[Callable[[], Any], float], None]) -> None:
        """Draw every step from the next episode on."""
        raise Broken("only a Gymnasium environment can be recorded.")

    def ask_of_env(self, question: Callable[[Any], bool]) -> bool:
        """Ask something of an environment as an episode would get it. Other worlds have none."""
        return False

    def twin(self) -> "World | None":
        """Another world of the same problem, if there is a quicker way to it than loading one."""
        return None

    @abstractmethod
    def substitute(self, action: Any) -> Any:
        """A legal action in place of an illegal one."""

    @abstractmethod
    def step(self, action: Any) -> tuple[Any, Any, bool]:
        """The observation, the reward, and whether the episode is over."""

    @abstractmethod
    def expected(self) -> str:
        """What would be legal now, for a message."""

    @abstractmethod
    def equip(self, ctx: Any, *, used: bool) -> None:
        """Give a new context what it offers of this world. `used` is whether the agent's steps take it."""

    def show(self, ctx: Any) -> None:  # noqa: B027
        """Bring a context up to date, before each decision."""

    @abstractmethod
    def random_play(self, chooser: Random) -> Callable[[], Any]:
        """A source of legal actions for the episode that has begun, which depends only on `chooser`."""
