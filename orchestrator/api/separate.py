"""Driving a run from a process of its own, since Ray takes over the process that starts or joins it."""

import os
import pickle
import select
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import partial
from queue import SimpleQueue
from threading import Event, Thread
from typing import IO, Any

import cloudpickle

from pairsweep.orchestrator.actions.interrupts import interrupt_on_signals
from pairsweep.orchestrator.errors import Interrupted, PairsweepError, Stopped
from pairsweep.orchestrator.preload import preload_report
from pairsweep.workers.system.processes import python_module

Launch = Callable[[], AbstractContextManager[Any]]
# Applies a function to what the launch yielded, and returns its result.
Ask = Callable[[Callable[[Any], Any]], Any]


@contextmanager
def separately(launch: Launch) -> Iterator[Ask]:
    """Enter `launch` in another process, which lasts as long as the block. Asking raises what the driver raised."""
    with subprocess.Popen(
        python_module(__name__),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        # A notebook's stderr is no file, so it is passed on.
        stderr=None if sys.stderr.isatty() else subprocess.PIPE,
        start_new_session=True,
    ) as driver:
        assert driver.stdin
        try:
            _send(launch, driver.stdin)
            yield partial(_ask, driver)
        finally:
            _hang_up(driver.stdin)
            for line in driver.stderr or ():
                _relay(line)


def _send(message: object, pipe: IO[bytes]) -> None:
    # If the other end has gone, reading from it will say so.
    with suppress(BrokenPipeError):
        cloudpickle.dump(message, pipe)
        pipe.flush()


def _hang_up(pipe: IO[bytes]) -> None:
    """Closing is not enough, since a fork of the caller may hold the pipe too."""
    if not pipe.closed:
        _send(None, pipe)
        with suppress(OSError):
            pipe.close()


def _relay(text: bytes) -> None:
    print(text.decode(errors="replace"), end="", file=sys.stderr, flush=True)


def _ask(driver: "subprocess.Popen[bytes]", question: Callable[[Any], Any]) -> Any:
    assert driver.stdin
    _send(question, driver.stdin)
    try:
        preload_report()
        answer = _answer(driver)
    except KeyboardInterrupt:
        _hang_up(driver.stdin)
        answer = _answer(driver)
        if not isinstance(answer, Interrupted):
            raise
    if isinstance(answer, PairsweepError):
        raise answer
    return answer


def _answer(driver: "subprocess.Popen[bytes]") -> Any:
    assert driver.stdout
    while driver.stderr and driver.stderr in select.select([driver.stderr, driver.stdout], [], [])[0]:
        text = os.read(driver.stderr.fileno(), 2**16)
        if not text:
            break
        _relay(text)
    try:
        return pickle.load(driver.stdout)
    except (EOFError, pickle.UnpicklingError):
        return Stopped(f"the driver ended with status {driver.wait()}.")


def _listen(questions: SimpleQueue[Any], idle: Event) -> None:
    """Pass on the caller's messages. When it goes, interrupt whatever is being done for it."""
    with suppress(EOFError, pickle.UnpicklingError), open(os.dup(0), "rb") as caller:
        while message := pickle.load(caller):
            idle.clear()
            questions.put(message)
    if not idle.is_set():
        signal.raise_signal(signal.SIGINT)
    questions.put(None)


def _main() -> None:
    # Only answers may reach the caller's pipe.
    caller = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    questions: SimpleQueue[Any] = SimpleQueue()
    idle = Event()
    interrupt_on_signals()
    try:
        Thread(target=_listen, args=(questions, idle), daemon=True).start()
        with (questions.get() or nullcontext)() as launched:
            while question := questions.get():
                answer = question(launched)
                idle.set()
                _send(answer, caller)
    except PairsweepError as error:
        _send(error, caller)
    except KeyboardInterrupt:
        _send(Interrupted("Interrupted."), caller)


if __name__ == "__main__":
    _main()
