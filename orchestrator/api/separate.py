"""Driving a run from a process of its own, since Ray takes over the process that starts or joins it."""

import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from threading import Thread

import cloudpickle

from pairsweep.orchestrator.actions.run import Completed, interrupt_on_signals
from pairsweep.orchestrator.errors import Interrupted, PairsweepError, Stopped
from pairsweep.orchestrator.preload import preload_report
from pairsweep.workers.system.processes import python_module

Launch = Callable[[], AbstractContextManager[Completed]]


def drive_separately(launch: Launch) -> Completed:
    """Call `launch` in another process. Raises what the driver raised."""
    # A notebook's stderr is no file, so it is passed on line by line.
    relayed = not sys.stderr.isatty()
    with subprocess.Popen(
        python_module(__name__),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE if relayed else None,
        start_new_session=True,
    ) as driver:
        assert driver.stdin and driver.stdout
        cloudpickle.dump(launch, driver.stdin)
        driver.stdin.flush()
        try:
            preload_report()
            for line in driver.stderr or ():
                print(line.decode(errors="replace"), end="", file=sys.stderr, flush=True)
            answer = driver.stdout.read()
        except KeyboardInterrupt:
            driver.stdin.close()
            answer = driver.stdout.read()
            if not answer or isinstance(pickle.loads(answer), Completed):
                raise
    outcome = pickle.loads(answer) if answer else Stopped(f"the driver ended with status {driver.returncode}.")
    if isinstance(outcome, PairsweepError):
        raise outcome
    return outcome


def _interrupt_when_caller_goes() -> None:
    os.read(0, 1)
    signal.raise_signal(signal.SIGINT)


def _main() -> None:
    # Only the outcome may reach the caller's pipe.
    caller = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    launch: Launch = pickle.load(sys.stdin.buffer)
    interrupt_on_signals()
    Thread(target=_interrupt_when_caller_goes, daemon=True).start()
    outcome: Completed | PairsweepError
    try:
        with launch() as completed:
            outcome = completed
    except PairsweepError as error:
        outcome = error
    except KeyboardInterrupt:
        outcome = Interrupted("Interrupted.")
    with caller:
        pickle.dump(outcome, caller)


if __name__ == "__main__":
    _main()
