"""An agent's side of a game: it answers its referee, on its own clock."""

from collections.abc import Callable
from copy import deepcopy
from math import inf
from time import monotonic, process_time
from typing import Any

from pairsweep.workers.players.agents.values import is_fixed, isolated, shown
from pairsweep.workers.players.agents.world import ILLEGAL, world_fault
from pairsweep.workers.players.base import Player, Workplace
from pairsweep.workers.players.matches.line import Line
from pairsweep.workers.players.matches.loading import LoadedGame, load_game
from pairsweep.workers.players.matches.table import OVER, reply_with
from pairsweep.workers.players.meter import meter_for
from pairsweep.workers.rows.board import CPU, ELAPSED, INVALID_ACTIONS, KILL_AT, STEPS, is_warm_up
from pairsweep.workers.spec.faults import Failure, Status, late
from pairsweep.workers.spec.job import Lane


class Bot(Player):
    """Plays one policy's games against one opponent, in either seat."""

    def __init__(self, lane: Lane, workplace: Workplace, loaded: LoadedGame, agent: Any) -> None:
        super().__init__(lane)
        self._lane = lane
        self._board = workplace.board
        self._loaded = loaded
        self._game = loaded.game
        self._agent = agent

    def sit(self, index: int, seat: int, policy_seed: int, line: Line, running: Callable[[], list[int]]) -> bool:
        """Play until the referee ends the game, and return whether it came to its end. Raises whatever forfeits it.

        `running` gives the processes to stop while the opponent thinks.
        """
        self._row = row = self._board.row(index)
        self._warming = is_warm_up(index)
        self._meter = meter_for(self._lane, self._board, index)
        ctx: Any = self._game.context(self._lane, self._meter, policy_seed, seat)
        ctx.seat = seat
        ctx.history = []
        ctx.horizon = self._lane.problem.max_steps
        decide = self._agent.fresh(ctx, policy_seed)
        keeps_history = getattr(self._agent, "takes_context", False)
        answer = action = None
        while True:
            line.send(reply_with(answer, running()))
            message = line.receive()
            if message is None:  # the opponent has forfeited
                return False
            if message == OVER:
                self._meter.judge_decisions()
                return True
            observation, info, legal, ctx.moves = self._read(message)
            self._game.attend(seat, info, legal)
            ctx.legal = isolated(legal)
            if keeps_history and row[STEPS]:
                ctx.history.append((action, observation if is_fixed(observation) else self._read(message)[0]))
            proposed = self._think(decide, observation)
            answer = self._game.admit(seat, proposed, legal)
            if answer is ILLEGAL:
                row[INVALID_ACTIONS] = 1
                expected = self._game.expected(seat, legal)
                raise Failure(
                    Status.invalid, f"illegal action {shown(proposed)} at move {ctx.moves}: expected {expected}"
                )
            action = answer if legal is None else legal[answer]
            row[STEPS] += 1

    def _read(self, message: bytes) -> Any:
        try:
            return self._loaded.unpickle(message)
        except Exception as error:
            raise world_fault(self._lane.problem, "to send a bot its observation", error) from error

    def _think(self, decide: Callable[[Any], Any], observation: Any) -> Any:
        row = self._row
        meter = self._meter
        meter.begin_decision()
        cpu = process_time()
        began = monotonic()
        try:
            proposed = decide(observation)
        finally:
            row[ELAPSED] += monotonic() - began
            row[CPU] += process_time() - cpu
            meter.end_decision()
        if meter.conviction:
            raise meter.conviction
        if row[ELAPSED] > self.deadline and not self._warming and self._board.header[KILL_AT] != inf:
            raise late(self.deadline)
        return proposed


def load_bot(lane: Lane, workplace: Workplace, target: Any, params: dict[str, Any]) -> Bot:
    loaded = load_game(lane.problem, workplace.sources)
    guides = {name: workplace.sources.policy_object(target) for name, target in lane.policy.guides.items()}
    if lane.policy.built_in:
        from pairsweep.workers.players.builtin.games import built_in_bot

        target = built_in_bot(lane.policy.built_in, has_model=loaded.game.model is not None, hidden=loaded.game.hidden)
        params = deepcopy(params)
    return Bot(lane, workplace, loaded, loaded.game.agent(lane.policy, target, params | guides))
