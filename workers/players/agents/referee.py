"""Playing an episode between an agent and a world, and keeping their faults apart."""

from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass, field
from math import isfinite, nan
from numbers import Real
from time import monotonic
from typing import Any, NamedTuple

import numpy as np

from pairsweep.workers.code.loader import Sources
from pairsweep.workers.players.agents.values import isolated, shown
from pairsweep.workers.players.agents.world import ILLEGAL, Broken, as_reward, world_fault
from pairsweep.workers.players.agents.worlds import load_world
from pairsweep.workers.players.meter import Meter
from pairsweep.workers.rows.answer import COLUMNS
from pairsweep.workers.rows.board import INVALID_ACTIONS, STEPS, WORLD_SINCE, Row
from pairsweep.workers.spec.faults import Failure, ProblemFault, Status
from pairsweep.workers.spec.job import LUCK, LUCK_MS, Problem

# Where an episode with no known horizon is given up.
STEP_GUARD = 100_000
_TAKEN = frozenset({"score", LUCK, LUCK_MS, *COLUMNS})


@dataclass
class Episode:
    """What a `score` function is given. The first three lists begin before the first action."""

    observations: list[Any] = field(default_factory=list)
    states: list[Any] = field(default_factory=list)
    infos: list[Mapping[str, Any]] = field(default_factory=list)
    actions: list[Any] = field(default_factory=list)
    rewards: list[float] = field(default_factory=list)
    # False when a step limit ended it.
    terminated: bool = False


class Step(NamedTuple):
    """One line of a trace. `action` was played, and is `proposed` if that was `legal`."""

    number: int
    observation: Any
    state: Any
    proposed: Any
    legal: bool
    action: Any
    reward: float


def _numbers_in(info: Mapping[Any, Any]) -> dict[str, Any]:
    """The finite numbers in an `info`, under names that fill no column of pairsweep's own."""
    numbers = {str(key): float(value) for key, value in info.items() if isinstance(value, Real | np.bool_)}
    numbers.pop("is_success", None)
    return {f"info_{key}" if key in _TAKEN else key: value for key, value in numbers.items() if isfinite(value)}


class Referee:
    def __init__(self, problem: Problem, sources: Sources) -> None:
        self.problem = problem
        self._sources = sources
        self.world = load_world(problem, sources)
        self.on_step: Callable[[Step], None] | None = None
        self._scorer = sources.problem_object(problem.score) if problem.score and ":" in problem.score else None
        if self._scorer is not None and not callable(self._scorer):
            raise ProblemFault(f"{problem.place}: score: {problem.score} is not a function.")
        self._info_keys = ["is_success", *([problem.score] if problem.score and not self._scorer else [])]

    def twin(self) -> "Referee":
        """A referee with a world of its own."""
        twin = copy(self)
        twin.world = self.world.twin() or load_world(self.problem, self._sources)
        return twin

    def begin(self, seed: int) -> Any:
        """Begin an episode, and return its first observation."""
        self._seed = seed
        self._episode = Episode() if self._scorer else None
        self._reported: dict[str, Any] = {}
        try:
            self._observation = self.world.reset(seed)
            self._record(self._observation)
        except (Exception, SystemExit) as error:
            raise world_fault(self.problem, f"to start seed {seed}", error) from error
        return self._observation

    def play(
        self, decide: Callable[[Any], Any], meter: Meter, inform: Callable[[Any, Any], None] | None = None
    ) -> float:
        """Play the episode that has begun, and return its discounted return.

        `inform` is told each action and the observation that follows, off the agent's clock.
        """
        world = self.world
        row = meter.row
        on_step = self.on_step
        begin = meter.begin_decision
        end = meter.end_decision
        admit = world.admit
        advance = self.advance
        total = 0.0
        weight = 1.0
        discount = self.problem.discount
        observation = self._observation
        row[STEPS] = row[INVALID_ACTIONS] = 0
        for step in range(world.horizon or STEP_GUARD):
            handed = isolated(observation)
            before = (isolated(observation), isolated(world.state)) if on_step else (None, None)
            begin()
            try:
                proposed = decide(handed)
            finally:
                end()
            if meter.conviction:
                raise meter.conviction
            action = admit(proposed)
            if not (legal := action is not ILLEGAL):
                action = self.illegal(proposed, step, row)
            observation, reward, done = advance(action, step, row)
            total += weight * reward
            weight *= discount
            row[STEPS] = step + 1
            if inform:
                inform(action, observation)
            if on_step:
                on_step(Step(step, before[0], before[1], proposed, legal, action, reward))
            if done:
                return total
        if world.horizon is None:
            raise self.endless()
        return total

    def advance(self, action: Any, step: int, row: Row) -> tuple[Any, float, bool]:
        """Have the world take a legal action. Meanwhile `row` says that the world is running."""
        world = self.world
        episode = self._episode
        row[WORLD_SINCE] = monotonic()
        try:
            observation, reward, done = world.step(action)
            if type(reward) is not float or reward != reward:
                reward = as_reward(reward)
            if episode or world.info:
                self._record(observation)
            row[WORLD_SINCE] = nan
        except MemoryError:
            raise
        except (Exception, SystemExit) as error:
            raise self.fault(error, action, step) from error
        if episode:
            episode.actions.append(isolated(action))
            episode.rewards.append(reward)
        return observation, reward, done

    @property
    def can_go_direct(self) -> bool:
        """Whether the episode that has begun needs nothing from its steps but rewards, and the last `info`."""
        return bool(self.world.bare_step) and not (self.world.masking or self.problem.score or self.on_step)

    def fault(self, error: BaseException, action: Any, step: int) -> ProblemFault:
        when = f"on seed {self._seed} at step {step}, given the legal action {shown(action)}"
        return world_fault(self.problem, when, error)

    def endless(self) -> Failure:
        reason = f"the episode had not ended after {STEP_GUARD:,} steps. Set max_steps in [{self.problem.place}]"
        return Failure(Status.timeout, reason)

    def answer(self, total: float) -> float | dict[str, Any]:
        """The score of the episode just played, with its other columns if it has any."""
        if total != total and self.can_go_direct:  # its rewards were not checked one by one
            raise world_fault(self.problem, f"on seed {self._seed}", Broken("a reward is not a number."))
        name = self.problem.score
        reported = self._reported
        columns = _numbers_in(self.world.info) if self.world.info else {}
        if not name and not reported and not columns:
            return total
        columns["is_success"] = reported.get("is_success")
        if not name:
            return columns | {"score": total}
        try:
            score = self._score(name)
            columns |= {"reward": total, **(score if isinstance(score, Mapping) else {"score": score})}
            if not hasattr(columns.get("score"), "__float__"):
                raise Broken(f'it gave {shown(score)}, not a number or a dict with "score".')
        except (Exception, SystemExit) as error:
            raise world_fault(self.problem, f"on seed {self._seed}", error, f'score = "{name}"') from error
        return columns

    def _score(self, name: str) -> Any:
        state = self.world.state
        if self._scorer and self._episode:
            self._episode.terminated = bool(self.world.terminated)
            return self._scorer(self._episode)
        if name in self._reported:
            return self._reported[name]
        if isinstance(state, Mapping) and name in state:
            return state[name]
        if self.problem.simulator and hasattr(state, name):
            return getattr(state, name)
        where, found = ("state", state) if self.problem.simulator else ("info", list(self.world.info))
        raise Broken(f'the last {where} has no such key: {shown(found)}. Name one, or a "file.py:function".')

    def _record(self, observation: Any) -> None:
        info = self.world.info
        for name in self._info_keys:
            if name in info:
                self._reported[name] = info[name]
        if self._episode:
            self._episode.observations.append(isolated(observation))
            self._episode.states.append(isolated(self.world.state))
            self._episode.infos.append(dict(info))

    def illegal(self, action: Any, step: int, row: Row) -> Any:
        """Count an illegal action, and return the one to play instead. Raises `Failure` if there is to be none."""
        row[INVALID_ACTIONS] += 1
        if self.problem.invalid_action == "end":
            reason = f"illegal action {shown(action)} at step {step}: expected {self.world.expected()}"
            raise Failure(Status.invalid, f"{reason}. To play on, set invalid_action to replace")
        return self.world.substitute(action)
