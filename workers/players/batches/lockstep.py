"""Agents that play several episodes in lockstep, with one call for each step."""

import random
from collections.abc import Callable
from math import nan
from pathlib import Path
from time import monotonic
from typing import Any, Protocol

import numpy as np

from pairsweep.workers.players.agents.forms import Agent
from pairsweep.workers.players.agents.referee import STEP_GUARD, Referee, Step
from pairsweep.workers.players.agents.values import isolated, key
from pairsweep.workers.players.agents.world import ILLEGAL, World
from pairsweep.workers.players.base import Workplace
from pairsweep.workers.players.batches.base import CohortPlayer, Sheet
from pairsweep.workers.players.batches.stacks import stacked, unstacked
from pairsweep.workers.players.meter import unmetered
from pairsweep.workers.rows.board import COHORT_ROW, INVALID_ACTIONS, STEPS, WIDTH, WORLD_SINCE
from pairsweep.workers.spec.faults import Failure, SetupFault
from pairsweep.workers.spec.job import Lane

_PROBE_STEPS = 20


class Seat:
    """One of the episodes that are played together."""

    def __init__(self, index: int, referee: Referee, sheet: Sheet) -> None:
        self.index = index
        self.seed = int(sheet.seeds[index])
        self.referee = referee
        self.world = referee.world
        self.row = sheet.cells[index * WIDTH : (index + 1) * WIDTH]
        self.observation: Any = None
        self.total = 0.0


# Returns an action for each seat whose episode goes on.
Decide = Callable[[list[Seat]], Any]


class BatchAgent(Protocol):
    # The most episodes that it takes to show whether its rows share draws. 0 if they never do.
    sample: int

    def together(self, ctx: Any, policy_seed: int) -> Decide:
        """A fresh agent for one group of episodes."""


class Padded:
    """The user's agent, which always gets `size` rows, so that it can keep state by row and compile for one shape.

    A row with no episode repeats another's observation, and its action is ignored.
    """

    sample = 16

    def __init__(self, agent: Agent, size: int) -> None:
        if agent.takes_context:
            raise SetupFault("an agent with batch gets no ctx, which belongs to one episode. Remove one of them.")
        self._agent = agent
        self._size = size

    def together(self, ctx: Any, policy_seed: int) -> Decide:
        agent = self._agent
        size = self._size
        call = agent.for_rows(ctx, policy_seed, size)

        def decide(seats: list[Seat]) -> Any:
            rows = [seats[0]] * size
            for seat in seats:
                rows[seat.index] = seat
            keywords: dict[str, Any] = {}
            if agent.takes_info:
                keywords["info"] = [isolated(dict(seat.world.info)) for seat in rows]
            if agent.takes_masks:
                keywords["action_masks"] = masks_of([seat.world for seat in rows])
            answer = call(stacked([seat.observation for seat in rows]), **keywords)
            actions = unstacked(answer, size, getattr(seats[0].world, "action_space", None))
            indices = [seat.index for seat in seats]
            return actions[indices] if isinstance(actions, np.ndarray) else [actions[index] for index in indices]

        return decide


def masks_of(worlds: list[World]) -> Any:
    return None if worlds[0].mask is None else np.array([world.mask for world in worlds])


class LockstepPlayer(CohortPlayer):
    def __init__(self, lane: Lane, workplace: Workplace, referee: Referee, agent: BatchAgent) -> None:
        super().__init__(lane)
        self._lane = lane
        self._objective = workplace.job.objective
        self._agent = agent
        self._referee = referee
        self._referees: dict[int, Referee] = {}
        self._on_step: Callable[[Step], None] | None = None
        self._on_frame: Callable[[Callable[[], Any], float], None] | None = None
        # The slot blames a world that hangs or crashes by this row, and names its seed.
        self._row = workplace.board.row(COHORT_ROW)
        self._seed_cell = workplace.board.tasks[1, COHORT_ROW:].data
        if self.size > 1 and not referee.world.reusable and _interfere(referee, workplace.job.layout.planned[0]):
            self.size = 1
        self.sample = min(self.sample, self.size, agent.sample)

    def trace(self, on_step: Callable[[Any], None], folder: Path) -> None:
        self._on_step = on_step

    def film(self, on_frame: Callable[[Callable[[], Any], float], None]) -> None:
        self._on_frame = on_frame

    def prepare_group(self, sheet: Sheet, group: range, policy_seed: int) -> None:
        self._seats = []
        for index in group:
            self._seed_cell[0] = sheet.seeds[index]
            self._row[WORLD_SINCE] = monotonic()
            if index not in self._referees:
                self._referees[index] = self._referee.twin()
            if self._on_frame and index == self.traced:
                self._referees[index].world.film(self._on_frame)
            seat = Seat(index, self._referees[index], sheet)
            seat.observation = seat.referee.begin(seat.seed)
            seat.row[INVALID_ACTIONS] = 0
            self._seats.append(seat)
        self._row[WORLD_SINCE] = nan
        world = self._seats[0].world
        ctx = world.context_type(self._lane, unmetered(self._lane), policy_seed, self._objective)
        world.equip(ctx, used=False)
        self._decide = self._agent.together(ctx, policy_seed)

    def play_group(self, sheet: Sheet, group: range) -> None:
        seats = self._seats
        horizon = seats[0].world.horizon
        weight = 1.0
        for step in range(horizon or STEP_GUARD):
            self._row[STEPS] = step
            seats = self._step(sheet, seats, step, weight)
            if not seats:
                return
            weight *= self._lane.problem.discount
        for seat in seats:
            seat.row[STEPS] = step + 1
            if horizon:
                self._finish(sheet, seat)
            else:
                sheet.fail(seat.index, seat.referee.endless())

    def _step(self, sheet: Sheet, seats: list[Seat], step: int, weight: float) -> list[Seat]:
        """Play one step of each episode, and return those that go on."""
        row = self._row
        seed_cell = self._seed_cell
        proposals = self._decide(seats)
        legal = seats[0].world.admit_all(proposals) if self.traced is None else None
        if legal and seats[0].referee.can_go_direct:
            return self._step_directly(sheet, seats, legal, step, weight)
        going = []
        for seat, action in zip(seats, legal or proposals, strict=True):
            seed_cell[0] = seat.seed
            try:
                if legal:
                    seat.observation, reward, done = seat.referee.advance(action, step, row)
                else:
                    seat.observation, reward, done = self._checked_step(seat, action, step)
            except Failure as failure:
                seat.row[STEPS] = step
                sheet.fail(seat.index, failure)
                continue
            seat.total += weight * reward
            if done:
                seat.row[STEPS] = step + 1
                self._finish(sheet, seat)
            else:
                going.append(seat)
        return going

    def _step_directly(
        self, sheet: Sheet, seats: list[Seat], actions: list[Any], step: int, weight: float
    ) -> list[Seat]:
        ended = set()
        for seat, action in zip(seats, actions, strict=True):
            world: Any = seat.world
            try:
                seat.observation, reward, terminated, truncated, world.info = world.bare_step(action)
            except Exception as error:
                raise seat.referee.fault(error, action, step) from error
            seat.total += weight * float(reward)
            if terminated or truncated:
                ended.add(seat)
        for seat in ended:
            seat.row[STEPS] = step + 1
            self._finish(sheet, seat)
        return [seat for seat in seats if seat not in ended] if ended else seats

    def _checked_step(self, seat: Seat, proposed: Any, step: int) -> tuple[Any, float, bool]:
        on_step = self._on_step if seat.index == self.traced else None
        before = (isolated(seat.observation), isolated(seat.world.state)) if on_step else (None, None)
        action = seat.world.admit(isolated(proposed))
        if not (legal := action is not ILLEGAL):
            action = seat.referee.illegal(proposed, step, seat.row)
        observation, reward, done = seat.referee.advance(action, step, self._row)
        if on_step:
            on_step(Step(step, before[0], before[1], proposed, legal, action, reward))
        return observation, reward, done

    def _finish(self, sheet: Sheet, seat: Seat) -> None:
        self._row[WORLD_SINCE] = monotonic()
        answer = seat.referee.answer(seat.total)
        self._row[WORLD_SINCE] = nan
        sheet.record(seat.index, answer)


def _interfere(referee: Referee, seed: int) -> bool:
    """Whether an episode goes otherwise beside another, as when worlds share a global generator or state."""
    try:
        return _opening([referee.twin().world], seed) != _opening([referee.twin().world, referee.twin().world], seed)
    except Exception:  # if it is a fault of the world's, a rollout will meet it and name it
        return True


def _opening(worlds: list[World], seed: int) -> list[Any]:
    """What the first of these worlds shows in a few steps of random play, while the others play in between."""
    random.seed(0)
    np.random.seed(0)
    try:
        seen = [key(world.reset(seed)) for world in worlds][:1]
        players = [world.random_play(random.Random(0)) for world in worlds]
        for _ in range(min(_PROBE_STEPS, worlds[0].horizon or _PROBE_STEPS)):
            steps = [world.step(play()) for world, play in zip(worlds, players, strict=True)]
            seen.append(key(steps[0]))
            if any(done for *_, done in steps):
                break
        return seen
    finally:
        for world in worlds:
            world.close()
