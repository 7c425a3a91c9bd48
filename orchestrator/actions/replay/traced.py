"""The part of a replay that runs beside the user's code: the usual runner, with a trace and a debugger."""

import faulthandler
import signal
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from math import inf
from pathlib import Path
from typing import Any, NamedTuple

from pairsweep.workers.host.roster import Roster
from pairsweep.workers.host.runner import Runner
from pairsweep.workers.players.agents.player import AgentPlayer
from pairsweep.workers.players.agents.referee import Step
from pairsweep.workers.players.agents.values import key, shown
from pairsweep.workers.rows.board import Board
from pairsweep.workers.spec.faults import Failure, SetupFault, late, user_traceback
from pairsweep.workers.spec.text import one_line, printable


class Move(NamedTuple):
    """A step as text. `identity` is the whole action, where `action` may be cut short."""

    situation: str
    action: str
    identity: str
    reward: float


class DeadlinePassed(BaseException):
    """Raised wherever the policy is at its deadline, so that its traceback shows the place."""


@dataclass(frozen=True)
class Traced:
    """Plays the board's first task, and returns its moves."""

    lane: int
    show_steps: bool
    debug: bool
    # Where a command's files are kept.
    folder: Path

    def __call__(self, players: Roster, board: Board) -> list[Move]:
        players.preload()
        player: Any = players.ready.get(self.lane) or players.load(self.lane)
        moves: list[Move] = []
        if isinstance(player, AgentPlayer):
            player.referee.on_step = partial(self._watch, moves)
        elif players.job.lanes[self.lane].policy.kind == "command":
            player.replay_into(self.folder)
        prepare, salvage, deadline = player.prepare, player.salvage, player.deadline

        def prepare_with_alarm(*task: int) -> None:
            prepare(*task)
            player.play = partial(_until, deadline, player.play)

        def explain_and_salvage(index: int) -> None:
            # The runner calls this while it handles the exception.
            self._explain(sys.exception())
            salvage(index)

        player.prepare, player.salvage = prepare_with_alarm, explain_and_salvage
        player.deadline, player.bare = inf, False
        sys.addaudithook(_yield_to_debuggers)
        try:
            Runner(board, players).run(0, 1)
        except SetupFault as fault:
            if self.debug and fault.__cause__:
                self._explain(fault.__cause__)
            raise
        return moves

    def _watch(self, moves: list[Move], step: Step) -> None:
        seen, state, action = shown(step.observation), shown(step.state), shown(step.action)
        situation = seen if step.state is None or state == seen else f"{seen}, in state {state}"
        moves.append(Move(one_line(situation), one_line(action), repr(key(step.action)), step.reward))
        if self.show_steps:
            if not step.number:
                print(f"{'step':>5}  {'action':<12} {'reward':>10}  after seeing")
            replaced = "" if step.legal else f"  (replaces the illegal {shown(step.proposed)})"
            print(one_line(f"{step.number:>5}  {action:<12} {step.reward:>10.6g}  {situation}{replaced}"))

    def _explain(self, error: BaseException | None) -> None:
        error = error.__cause__ if isinstance(error, Failure) else error
        if error is not None:
            print(printable(user_traceback(error)), file=sys.stderr)
            if self.debug:
                import pdb

                pdb.post_mortem(error.__traceback__)


def _until(deadline: float, play: Callable[[int], Any], seed: int) -> Any:
    def ring(*_: object) -> None:
        raise DeadlinePassed

    signal.signal(signal.SIGALRM, ring)
    signal.setitimer(signal.ITIMER_REAL, deadline)
    # For code that is stuck in C, or that swallows the exception.
    faulthandler.dump_traceback_later(deadline + 1, exit=True)
    try:
        return play(seed)
    except DeadlinePassed as passed:
        raise late(deadline) from passed
    finally:
        _stop_alarms()


def _stop_alarms() -> None:
    signal.setitimer(signal.ITIMER_REAL, 0)
    faulthandler.cancel_dump_traceback_later()


def _yield_to_debuggers(event: str, _: Any) -> None:
    if event in ("builtins.breakpoint", "pdb.Pdb"):
        _stop_alarms()
