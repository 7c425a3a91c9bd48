"""Policies that are agents: they choose actions, and pairsweep plays the episode."""

import inspect
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from copy import deepcopy
from functools import partial
from importlib import import_module
from math import nan
from pathlib import Path
from time import monotonic, process_time
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from pairsweep.workers.code.loader import Sources
from pairsweep.workers.players.agents.away import AwayReferee
from pairsweep.workers.players.agents.contexts import AgentContext
from pairsweep.workers.players.agents.direct import play_directly
from pairsweep.workers.players.agents.forms import Agent
from pairsweep.workers.players.agents.referee import Referee
from pairsweep.workers.players.agents.values import isolated
from pairsweep.workers.players.agents.world import World
from pairsweep.workers.players.base import Player, Workplace
from pairsweep.workers.players.meter import Meter, meter_for
from pairsweep.workers.players.sb3.loading import is_model
from pairsweep.workers.players.sb3.statistics import normalises, refuse_unnormalised
from pairsweep.workers.rows.board import KILL_AT, TRANSITIONS, WARM_UP_ROW, WORLD_SINCE
from pairsweep.workers.spec.job import LUCK, LUCK_MS, Lane, Problem
from pairsweep.workers.spec.targets import target_file
from pairsweep.workers.system.stopwatch import uncharged

if TYPE_CHECKING:
    from pairsweep.workers.players.sb3.agent import Trained

# A process loads each problem once, however many lanes play in it.
_REFEREES: WeakKeyDictionary[Sources, dict[str | None, Referee]] = WeakKeyDictionary()
_STARVED = (
    'ctx.simulations() yielded nothing, since "{0}" is for the whole rollout and was spent. '
    'Share it with ctx.simulations(limit, seconds=...), or write "{0}/step".'
)


class AgentPlayer(Player):
    def __init__(self, lane: Lane, workplace: Workplace, referee: Referee, agent: "Agent | Trained") -> None:
        super().__init__(lane)
        self._lane = lane
        self._board = workplace.board
        self._objective = workplace.job.objective
        self.referee = referee
        self._agent = agent
        self._unwatched = not (agent.takes_context or lane.timed)
        self.play = self._play

    def trace(self, on_step: Callable[[Any], None], folder: Path) -> None:
        self.referee.on_step = on_step

    def film(self, on_frame: Callable[[Callable[[], Any], float], None]) -> None:
        self.referee.world.film(on_frame)

    def prepare(self, index: int, seed: int, policy_seed: int) -> None:
        row = self._board.row(index)
        row[WORLD_SINCE] = monotonic()
        with uncharged() if self._lane.timed else nullcontext():
            self._first = self.referee.begin(seed)
        row[WORLD_SINCE] = nan
        self._meter = meter_for(self._lane, self._board, index)
        self._ctx = self._context(policy_seed)
        self._decide = self._agent.fresh(self._ctx, policy_seed)
        if self._agent.takes_context:
            self.referee.world.show(self._ctx)

    def _play(self, seed: int) -> float:
        meter = self._meter
        if self._unwatched and type(meter) is Meter and self.referee.can_go_direct:
            return play_directly(self.referee, self._first, self._decide, meter.row)
        try:
            return self.referee.play(self._decide, meter, self._inform if self._agent.takes_context else None)
        except Exception as error:
            if meter.starved:
                error.add_note(_STARVED.format(meter.budget.text))
            raise
        finally:
            meter.row[WORLD_SINCE] = nan

    def finish(self, answer: Any) -> Any:
        meter = self._meter
        del self._decide, self._ctx  # or every lane would keep its last search tree
        meter.judge_decisions()
        meter.row[WORLD_SINCE] = monotonic()
        answer = self.referee.answer(answer)
        meter.row[WORLD_SINCE] = nan
        unbudgeted = meter.row[TRANSITIONS] - meter.budgeted_transitions
        if meter.budget.simulations is not None and unbudgeted > 0:
            return (answer if isinstance(answer, dict) else {"score": answer}) | {"unbudgeted_transitions": unbudgeted}
        return answer

    def salvage(self, index: int) -> None:
        vars(self).pop("_decide", None)

    def _context(self, policy_seed: int) -> AgentContext:
        world = self.referee.world
        ctx = world.context_type(self._lane, self._meter, policy_seed, self._objective)
        ctx.history = []
        ctx.horizon = world.horizon
        world.equip(ctx, used=self._agent.takes_context)
        return ctx

    def _inform(self, action: Any, observation: Any) -> None:
        self._ctx.history.append((isolated(action), isolated(observation)))
        self.referee.world.show(self._ctx)


class LuckPlayer(AgentPlayer):
    """Also records each rollout's luck. A failed one has the luck of its steps too, or luck's mean would not be 0."""

    def __init__(self, lane: Lane, workplace: Workplace, referee: Referee, agent: "Agent | Trained") -> None:
        from pairsweep.workers.players.agents.luck import LuckGauge, MoveLog

        super().__init__(lane, workplace, referee, agent)
        self._log = MoveLog(workplace.board)
        self._sources = workplace.sources
        with uncharged():
            self._gauge = LuckGauge(lane.problem, workplace.sources)

    def prepare(self, index: int, seed: int, policy_seed: int) -> None:
        self._index = index
        self._log.follow(self.referee.world)
        super().prepare(index, seed, policy_seed)

    def finish(self, answer: Any) -> Any:
        answer = super().finish(answer)
        return (answer if isinstance(answer, dict) else {"score": answer}) | self._luck(self._index)

    def salvage(self, index: int) -> None:
        super().salvage(index)
        self._board.note(index, metrics=self._luck(index))

    def _luck(self, index: int) -> dict[str, float]:
        if index == WARM_UP_ROW:
            return {}
        header = self._board.header
        row = self._board.row(index)

        def begin_step() -> None:
            row[WORLD_SINCE] = now = monotonic()
            header[KILL_AT] = max(header[KILL_AT], now + self.patience)

        began = process_time()
        begin_step()
        with self._sources.at_home():
            luck = self._gauge.measure(int(self._board.tasks[1, index]), self._log.read(), begin_step)
        row[WORLD_SINCE] = nan
        return {LUCK: luck, LUCK_MS: (process_time() - began) * 1e3}


def _referee(problem: Problem, sources: Sources) -> Referee:
    referees = _REFEREES.setdefault(sources, {})
    if problem.name not in referees:
        with uncharged():
            referees[problem.name] = (AwayReferee if sources.is_away else Referee)(problem, sources)
    return referees[problem.name]


def share_worlds(problems: list[Problem], sources: Sources) -> None:
    """Make a host's world before it forks. Of several, only import the code, since making one could alter another."""
    if problems[0].traits.is_match:
        from pairsweep.workers.players.matches.loading import load_game

        for problem in problems:
            load_game(problem, sources)
        return
    if len(problems) == 1:
        _referee(problems[0], sources)
        return
    for problem in problems:
        with suppress(Exception):  # its runners will meet the same error, and name it
            for module in problem.traits.modules:
                import_module(module)
            for target in filter(target_file, problem.targets):
                sources.problem_object(target)


def load(lane: Lane, workplace: Workplace, target: Any, params: dict[str, Any]) -> Player:
    if lane.problem.traits.is_match:
        from pairsweep.workers.players.matches.bot import load_bot

        return load_bot(lane, workplace, target, params)
    referee = _referee(lane.problem, workplace.sources)
    if lane.policy.wrappers:
        referee = referee.twin()
        referee.world.wrap([workplace.sources.policy_object(target) for target in lane.policy.wrappers])
    agent = _agent(lane, workplace, referee, target, params)
    if lane.batch:
        from pairsweep.workers.players.batches.lockstep import LockstepPlayer, Padded

        together = Padded(agent, lane.batch) if isinstance(agent, Agent) else agent
        return LockstepPlayer(lane, workplace, referee, together)
    player = LuckPlayer if lane.problem.luck else AgentPlayer
    return player(lane, workplace, referee, agent)


def _agent(
    lane: Lane, workplace: Workplace, referee: Referee, target: Any, params: dict[str, Any]
) -> "Agent | Trained":
    model = target.__self__ if inspect.ismethod(target) and target.__name__ == "predict" else target
    if is_model(model):
        from pairsweep.workers.players.sb3.agent import Trained

        return Trained(lane.policy, model, params, referee.world, workplace.job)
    guides = {name: workplace.sources.policy_object(target) for name, target in lane.policy.guides.items()}
    if lane.policy.built_in:
        from pairsweep.workers.players.builtin import built_in

        target, params = built_in(lane.policy.built_in, deepcopy(params), referee, lane, workplace.job.objective)
    agent = Agent(lane.policy, target, params | guides, referee.world)
    if lane.policy.normalize:
        _refuse_unnormalised(agent, referee.world, workplace.job.layout.planned)
    return agent


def _refuse_unnormalised(agent: Agent, world: World, seeds: Sequence[int]) -> None:
    def seems(model: Any) -> bool:
        from pairsweep.workers.players.sb3.evidence import seems_normalised

        return seems_normalised(model, world, seeds)

    def is_given(model: Any) -> bool:
        return world.ask_of_env(partial(normalises, model=model))

    refuse_unnormalised(agent.example, is_given, seems)
