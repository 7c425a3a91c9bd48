"""What a runner adds for a replay: a trace of the steps, the place of a failure, and a debugger."""

import faulthandler
import json
import signal
import sys
from collections.abc import Callable
from math import inf
from pathlib import Path
from typing import Any, NoReturn

from pairsweep.workers.host.messages import INTERRUPT, Trace
from pairsweep.workers.players.agents.referee import Step
from pairsweep.workers.players.agents.values import key, shown
from pairsweep.workers.players.base import Player
from pairsweep.workers.rows.board import KILL_AT, Board
from pairsweep.workers.spec.faults import Failure, SetupFault, late, user_traceback
from pairsweep.workers.spec.text import one_line, printable


class DeadlinePassed(BaseException):
    """Raised wherever the policy is when the slot interrupts it, so that its traceback shows the place."""


def _interrupt(*_: object) -> NoReturn:
    raise DeadlinePassed


class Tracer:
    def __init__(self, trace: Trace, board: Board) -> None:
        self._trace = trace
        self._board = board
        self._frames = 0
        signal.signal(INTERRUPT, _interrupt)
        # Code that is stuck in C never runs that handler, and is killed with this in the crash log.
        faulthandler.register(INTERRUPT, board.crash_log, all_threads=False, chain=True)
        sys.addaudithook(self._yield_to_debuggers)

    def follow(self, player: Player) -> None:
        player.trace(self._on_step, Path(self._trace.folder))
        if self._trace.frames_folder:
            player.film(self._on_frame)

    def explain(self, error: BaseException, player: Player) -> BaseException:
        """Show where a rollout failed, and return what its row should say."""
        cause = error.__cause__ if isinstance(error, Failure) else error
        # A command that is interrupted has no Python frame to show.
        if cause is not None and not player.runs_in_child:
            self._show(cause)
        return late(player.deadline) if isinstance(error, DeadlinePassed) else error

    def explain_fault(self, fault: SetupFault) -> None:
        """Open the debugger where the problem's code raised. The fault's own text has the traceback."""
        if self._trace.debug and fault.__cause__:
            self._show(fault.__cause__)

    def _show(self, error: BaseException) -> None:
        print(printable(user_traceback(error)), file=sys.stderr)
        if self._trace.debug:
            import pdb

            pdb.post_mortem(error.__traceback__)

    def _yield_to_debuggers(self, event: str, _: Any) -> None:
        if event in ("builtins.breakpoint", "pdb.Pdb"):
            self._board.header[KILL_AT] = inf

    def _on_frame(self, draw: Callable[[], Any], rate: float) -> None:
        from PIL import Image

        self._board.header[KILL_AT] = inf  # drawing takes time, so it lifts the deadline as a debugger does
        folder = Path(str(self._trace.frames_folder))
        (folder / "rate").write_text(str(float(rate)))
        Image.fromarray(draw()).save(folder / f"{self._frames}.png", compress_level=1)
        self._frames += 1

    def _on_step(self, step: Step) -> None:
        situation = shown(step.observation)
        if step.state is not None and shown(step.state) != situation:
            situation += f", in state {shown(step.state)}"
        action = shown(step.action)
        move = {"situation": situation, "action": action, "identity": repr(key(step.action)), "reward": step.reward}
        with open(self._trace.moves_file, "a") as moves:
            print(json.dumps(move), file=moves)
        if self._trace.show_steps:
            if not step.number:
                print(f"{'step':>5}  {'action':<12} {'reward':>10}  after seeing")
            replaced = "" if step.legal else f"  (replaces the illegal {shown(step.proposed)})"
            print(one_line(f"{step.number:>5}  {action:<12} {step.reward:>10.6g}  {situation}{replaced}"))
