"""The agents that a sweep can name without a file: agent = "random"."""

from typing import Any
from weakref import WeakKeyDictionary

from pairsweep.workers.players.agents.referee import Referee
from pairsweep.workers.players.agents.simulator import SimulatorWorld
from pairsweep.workers.players.builtin.oracle import Oracle, solve
from pairsweep.workers.players.builtin.search import Pomcp, Uct
from pairsweep.workers.players.builtin.simple import Constant, Greedy, best_constant, random_legal, random_sample
from pairsweep.workers.spec.faults import SetupFault
from pairsweep.workers.spec.job import Lane
from pairsweep.workers.spec.text import suggestion

NAMES = ("random", "constant", "greedy", "oracle", "uct", "pomcp")
# What was solved for a problem serves all its lanes.
_SOLVED: WeakKeyDictionary[Referee, dict[Any, Any]] = WeakKeyDictionary()


def built_in(
    name: str, params: dict[str, Any], referee: Referee, lane: Lane, objective: str
) -> tuple[Any, dict[str, Any]]:
    """The agent of that name, and the params to give it."""
    world = referee.world
    solved = _SOLVED.setdefault(referee, {})
    sign = 1 if objective == "max" else -1
    if name not in NAMES:
        hint = suggestion(name, NAMES)
        raise SetupFault(f'no built-in agent "{name}". {hint} Your own is written like "agents.py:act".')
    if name == "random":
        return random_legal if isinstance(world, SimulatorWorld) else random_sample, params
    if name == "constant":
        episodes = params.pop("episodes", 100)
        if "action" not in params and (name, episodes) not in solved:
            solved[name, episodes] = best_constant(referee, lane, sign, episodes)
        return Constant, {"action": solved.get((name, episodes))} | params
    if not isinstance(world, SimulatorWorld):
        raise SetupFault(f'"{name}" plans with a model, so it needs [problem] simulator, not gymnasium.')
    if name == "uct" and world.hidden:
        raise SetupFault('"uct" needs to see the state, and this simulator has observe(). Use "pomcp".')
    if name == "oracle":
        if name not in solved:
            solved[name] = solve(world, sign)
        return Oracle, {"solution": solved[name]} | params
    planner = {"greedy": Greedy, "uct": Uct, "pomcp": Pomcp}[name]
    return planner, {"hidden": world.hidden} | params
