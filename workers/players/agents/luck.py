"""How lucky an episode was: what each real step brought, less the mean of what it might have brought.

A step is worth its reward plus the discounted `value` of the next state. Given the past, the real draw and the
redraws are alike, so the difference has mean zero whatever `value` is. It is all worked out after the episode, by
playing its moves again in another simulator, so the policy can neither see it nor be charged for it.
"""

from collections.abc import Callable, Iterable
from math import fsum, isfinite
from random import Random
from typing import Any

from pairsweep.workers.code.loader import Sources
from pairsweep.workers.players.agents.chance import Chance
from pairsweep.workers.players.agents.simulator import Move, SimulatorWorld
from pairsweep.workers.players.agents.values import isolated, shown
from pairsweep.workers.players.agents.world import Broken, World, as_reward, world_fault
from pairsweep.workers.players.agents.worlds import load_world
from pairsweep.workers.rows.board import Board
from pairsweep.workers.spec.job import Problem

_UNREPEATED = (
    "step does not repeat: the same seed and actions gave the reward {}, then {}, so its luck cannot be measured. "
    "Take every draw from chance, and keep all that changes in the state, not on self."
)


class MoveLog:
    """The moves of the latest episode, kept on the board so that they outlive a kill.

    The first cell counts the cells in use. Steps beyond the last cell keep their luck, which biases nothing.
    """

    def __init__(self, board: Board) -> None:
        self._cells = board.moves

    def follow(self, world: World) -> None:
        """Forget the last episode, and record the next."""
        assert isinstance(world, SimulatorWorld)
        self._cells[0] = 0
        world.on_move = self._add

    def _add(self, move: Move) -> None:
        cells = self._cells
        used = int(cells[0])
        if used + 2 < len(cells):
            cells[used + 1] = move.choice
            cells[used + 2] = move.reward
            cells[0] = used + 2

    def read(self) -> list[Move]:
        cells = self._cells
        return [Move(int(cells[at + 1]), cells[at + 2]) for at in range(0, int(cells[0]), 2)]


class _Redraw(Chance):
    """Other draws for one step. An event that an earlier step drew is no longer luck, and keeps its real draws."""

    def __init__(self, seed: int, step: int, number: int, settled: set[tuple[Any, ...]]) -> None:
        super().__init__(f"{seed}/{number}", step)
        self._real = Chance(seed, step)
        self._settled = settled

    def __call__(self, name: str, *event: Any) -> Any:
        if event and (name, *event) in self._settled:
            return self._real(name, *event)
        return super().__call__(name, *event)


class LuckGauge:
    def __init__(self, problem: Problem, sources: Sources) -> None:
        world = load_world(problem, sources)
        assert isinstance(world, SimulatorWorld)
        self._world = world
        self._redraws = problem.luck
        self._value = getattr(world.simulator, "value", None)

    def measure(self, seed: int, moves: Iterable[Move], on_step: Callable[[], None]) -> float:
        """The discounted luck of these moves. Raises `ProblemFault` if the simulator does not allow it."""
        world = self._world
        total = 0.0
        weight = 1.0
        step = 0
        try:
            world.reset(seed)
            settled: set[tuple[Any, ...]] = set()
            order = Random(f"{seed} luck")
            for step, move in enumerate(moves):
                on_step()
                settled.update(label for label in world.latest_chance.streams if len(label) > 1)
                total += weight * self._luck_of(move, seed, step, settled, order)
                weight *= world.problem.discount
        except MemoryError:
            raise
        except (Exception, SystemExit) as error:
            raise world_fault(world.problem, f"while seed {seed}'s step {step} was redrawn for luck", error) from error
        return total

    def _luck_of(self, move: Move, seed: int, step: int, settled: set[tuple[Any, ...]], order: Random) -> float:
        """Redraw a step, and then take it."""
        world = self._world
        if world.terminated or move.choice >= len(world.legal):
            raise Broken(_UNREPEATED.format(move.reward, "no such step"))
        action = world.legal[move.choice]
        chances: list[Chance] = [_Redraw(seed, step, number, settled) for number in range(self._redraws)]
        # At a random place, so that not even a `value` with a memory can tell which draw is the real one.
        real = order.randrange(self._redraws + 1)
        chances.insert(real, Chance(seed, step))
        worths = [self._worth(action, chance, last=step + 1 == world.horizon) for chance in chances]
        _, reward, _ = world.step(action)
        if as_reward(reward) != move.reward:
            raise Broken(_UNREPEATED.format(move.reward, shown(reward)))
        if not all(map(isfinite, worths)):
            raise Broken("a reward is infinite, so the step has no mean.")
        return fsum(worths[real] - worth for worth in worths) / self._redraws

    def _worth(self, action: Any, chance: Chance, *, last: bool) -> float:
        world = self._world
        state, reward, done = world.simulator.step(isolated(world.state), isolated(action), chance)
        worth = as_reward(reward)
        if self._value is None or done or last:
            return worth
        value = self._value(isolated(state))
        if not hasattr(value, "__float__") or not isfinite(value):
            raise Broken(f"value gave {shown(value)} for {shown(state)}, not a finite number.")
        return worth + world.problem.discount * float(value)
