"""The user's simulator as a world."""

import inspect
from collections.abc import Callable, Sequence
from copy import deepcopy
from random import Random
from typing import Any, NamedTuple

import numpy as np

from pairsweep.workers.players.agents.chance import Chance
from pairsweep.workers.players.agents.contexts import SimulatorContext
from pairsweep.workers.players.agents.values import isolated, listed, position, shown
from pairsweep.workers.players.agents.world import ILLEGAL, Broken, World, as_reward
from pairsweep.workers.spec.cases import Cases, case_for
from pairsweep.workers.spec.job import Problem

_METHODS = {
    "initial": ("chance",),
    "actions": ("state",),
    "step": ("state", "action", "chance"),
    "observe": ("state", "action", "chance"),
}


class Move(NamedTuple):
    """A step that was taken. `choice` is its action's place among the legal ones."""

    choice: int
    reward: float


def instantiate(target: Any, problem: Problem, methods: str) -> Any:
    """`target` is a class with these `methods`, a function that returns an object of one, or such an object."""
    if inspect.isclass(target) or not hasattr(target, "step"):
        if not callable(target):
            raise Broken(f"it is {shown(target)}, not a class with {methods}.")
        return target(**deepcopy(problem.params))
    if problem.params:
        raise Broken("it is an object, so it takes no params. Name its class.")
    return deepcopy(target)


def require_method(owner: Any, name: str, arguments: tuple[str, ...], hint: str = "") -> None:
    """`hint` follows the message if there is no such method at all."""
    method = getattr(owner, name, None)
    expected = f"{name}({', '.join(arguments)})"
    if not callable(method):
        raise Broken(f"it has no method {expected}.{hint}")
    try:
        inspect.signature(method).bind(*arguments)
    except TypeError:
        raise Broken(f"expected {expected}, found {name}{inspect.signature(method)}.") from None
    except ValueError:  # compiled methods may have no signature
        pass


def build_simulator(target: Any, problem: Problem, cases: Cases) -> Any:
    simulator = instantiate(target, problem, "initial, actions and step")
    methods = _METHODS | {"value": ("state",)} if problem.luck else _METHODS
    if cases:
        methods = methods | {"initial": ("chance", "case")}
    hint = ' An environment goes under gymnasium = "...".' if hasattr(simulator, "action_space") else ""
    for name, arguments in methods.items():
        if getattr(simulator, name, None) is not None or name not in ("observe", "value"):
            require_method(simulator, name, arguments, hint)
    return simulator


def _require_prior(simulator: Any) -> None:
    """Planners draw their beliefs from `initial`, and a case would show them the hidden state."""
    try:
        inspect.signature(simulator.initial).bind("chance")
    except TypeError:
        raise Broken("planners call initial(chance) without the case, for their belief. Give it case=None.") from None


class SimulatorWorld(World):
    context_type = SimulatorContext

    def __init__(self, problem: Problem, target: Any, cases: Cases) -> None:
        super().__init__(problem)
        self.cases = cases
        self.simulator = build_simulator(target, problem, cases)
        # Planners get a second one, so that nothing they do to it reaches the episode.
        self.model = build_simulator(target, problem, cases)
        self.hidden = getattr(self.simulator, "observe", None) is not None
        if cases and self.hidden:
            _require_prior(self.model)
        self.chance: Callable[[int, int], Any] = Chance
        self.legal: Sequence[Any] = ()
        self.on_move: Callable[[Move], None] | None = None

    def reset(self, seed: int) -> Any:
        self._seed = seed
        self._steps = 0
        self.terminated = False
        self.latest_chance = chance = self.chance(seed, -1)
        if self.cases:
            self.state = self.simulator.initial(chance, case_for(self.cases, seed))
        else:
            self.state = self.simulator.initial(chance)
        return self._arrive(None, chance)

    def admit(self, action: Any) -> Any:
        choice = position(action, self.legal)
        return ILLEGAL if choice is None else self.legal[choice]

    def substitute(self, action: Any) -> Any:
        return self.legal[int(Chance(self._seed, self._steps)("\0substitute").integers(len(self.legal)))]

    def step(self, action: Any) -> tuple[Any, Any, bool]:
        self.latest_chance = chance = self.chance(self._seed, self._steps)
        choice = position(action, self.legal) if self.on_move else None
        result = self.simulator.step(self.state, action, chance)
        if not isinstance(result, tuple | list) or len(result) != 3:
            raise Broken(f"step returned {shown(result)}, not (state, reward, done).")
        self.state, reward, done = result
        if done is not False and done is not True and (np.ndim(done) or done not in (0, 1)):
            raise Broken(f"step returned {shown(done)} as done, not True or False. It is (state, reward, done).")
        if self.on_move and choice is not None:
            self.on_move(Move(choice, as_reward(reward)))
        self._steps += 1
        self.terminated = bool(done)
        return self._arrive(action, chance), reward, self.terminated

    def expected(self) -> str:
        return f"one of {shown(self.legal)}"

    def equip(self, ctx: SimulatorContext, *, used: bool) -> None:
        if used:
            ctx.attach(self.model)

    def show(self, ctx: SimulatorContext) -> None:
        ctx.legal = isolated(self.legal)

    def random_play(self, chooser: Random) -> Callable[[], Any]:
        return lambda: chooser.choice(self.legal)

    def _arrive(self, action: Any, chance: Any) -> Any:
        if not self.terminated and self._steps != self.horizon:
            actions = self.simulator.actions(self.state)
            if not hasattr(actions, "__iter__"):
                raise Broken(f"actions returned {shown(actions)}, not a list of actions.")
            self.legal = listed(actions)
            if not self.legal:
                raise Broken(f"there is no legal action in {shown(self.state)}, yet the episode is not done.")
        return self.simulator.observe(self.state, action, chance) if self.hidden else self.state
