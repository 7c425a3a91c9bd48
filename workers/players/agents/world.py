"""What an episode needs from a simulator or an environment."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

from pairsweep.workers.spec.faults import SetupFault, user_traceback
from pairsweep.workers.spec.job import Problem

ILLEGAL = object()


class Broken(Exception):
    """The world broke its contract. The message says how."""


def place(problem: Problem) -> str:
    """The problem's table in the sweep file."""
    return f"problems.{problem.name}" if problem.name else "problem"


def world_fault(problem: Problem, when: str, error: BaseException, what: str | None = None) -> SetupFault:
    cause = f" {error}" if isinstance(error, Broken) else f"\n{user_traceback(error)}"
    return SetupFault(f"{place(problem)}: {what or problem.simulator or problem.gymnasium} failed {when}:{cause}")


class World(ABC):
    """Plays one episode at a time. An exception from it is never the policy's fault."""

    # Whether the last step reached a terminal state, and not a time limit.
    terminated = False
    # The hidden state, where there is one to show.
    state: Any = None
    info: Mapping[str, Any] = {}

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

    @abstractmethod
    def substitute(self, action: Any) -> Any:
        """A legal action in place of an illegal one."""

    @abstractmethod
    def step(self, action: Any) -> tuple[Any, Any, bool]:
        """The observation, the reward, and whether the episode is over."""

    @abstractmethod
    def expected(self) -> str:
        """What would be legal now, for a message."""
