"""The two ends of tracing a host: the host puts itself under it, and its keeper answers the calls."""

import gc
import os
import select
import threading
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING

from pairsweep.workers.host.messages import Brief, Start, receive_descriptors, send_descriptors
from pairsweep.workers.system.seccomp import Listener, can_trace, trace_me

if TYPE_CHECKING:
    from pairsweep.workers.host.scribe import Scribe

# In a host: its keeper's pid, and a copy of the descriptor on which calls wait. If the keeper is killed, that copy
# keeps them waiting, where they would otherwise fail and be taken for a policy's errors.
_held: list[tuple[int, int]] = []


def be_heard(keeper: Connection, start: Start) -> bool:
    """Have the keeper hear this host and all its descendants. Returns whether it does."""
    if not (start.heard and can_trace()):
        return False
    brief = _brief(start)
    # Until the keeper has the descriptor, nothing may be opened or imported.
    listener = trace_me()
    send_descriptors(keeper, [listener])
    keeper.send(brief)
    _held.append((os.getppid(), listener))
    os.register_at_fork(after_in_child=_drop_copy)
    return True


def _brief(start: Start) -> Brief:
    job = start.job
    problems = list({job.lanes[lane].problem.name: job.lanes[lane].problem for lane in start.lanes}.values())
    runs_commands = job.lanes[start.lanes[0]].policy.traits.runs_in_child
    return Brief(
        home=os.path.normpath(job.home),
        site=job.site,
        journal=job.journal,
        refereeing=start.refereeing,
        runs_commands=runs_commands,
        has_judge=any(problem.judge or problem.referee for problem in problems),
        problems=[problem for problem in problems if problem.input],
        guarded=frozenset(map(job.absolute, job.watched) if runs_commands else ()),
    )


def _drop_copy() -> None:
    while _held:
        os.close(_held.pop()[1])


def stand_in_for_keeper() -> None:
    """If the keeper has been killed, answer in its place, so that this host can open what it needs to clean up."""
    for keeper, descriptor in _held:
        if os.getppid() != keeper:
            threading.Thread(target=_let_all_go, args=(Listener(descriptor, lambda _: False),), daemon=True).start()


def _let_all_go(listener: Listener) -> None:
    while True:
        listener.answer()


class Ear:
    def __init__(self, host: Connection, board: tuple[int, ...], scratch: str) -> None:
        self._host = host
        self._board = board
        self._scratch = scratch
        self._scribe: Scribe | None = None
        self._listener: Listener | None = None
        self._calls = -1
        self._poll = select.poll()
        self._poll.register(host, select.POLLIN)

    def wait(self, descriptors: list[int]) -> list[int]:
        """Answer calls until some of these descriptors can be read, and return those."""
        for descriptor in descriptors:
            self._poll.register(descriptor, select.POLLIN)
        while True:
            only_a_call = [(self._calls, select.POLLIN)]
            while (events := self._poll.poll()) == only_a_call and self._listener:
                self._listener.answer()
            ready = dict(events)
            if self._host.fileno() in ready:  # before any call, since it says whose the later ones are
                self._hear_host()
            elif theirs := [descriptor for descriptor in descriptors if descriptor in ready]:
                return theirs
            else:  # nobody is left to call
                self._poll.unregister(self._calls)

    def _hear_host(self) -> None:
        try:
            if self._scribe:
                self._scribe.enrol(self._host.recv())
            else:
                self._begin()
        except (EOFError, ValueError):  # it has died
            self._poll.unregister(self._host)

    def _begin(self) -> None:
        (self._calls,) = receive_descriptors(self._host, 1)
        # On macOS a keeper must not load numpy, and never comes here.
        from pairsweep.workers.host.scribe import Scribe
        from pairsweep.workers.rows.board import Board

        gc.freeze()
        gc.enable()
        board = Board((self._board[0], self._board[1], self._board[2]))
        self._scribe = Scribe(self._host.recv(), board, self._scratch)
        self._listener = Listener(self._calls, self._scribe.hear)
        self._poll.register(self._calls, select.POLLIN)
