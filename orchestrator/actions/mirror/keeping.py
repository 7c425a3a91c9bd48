"""The driver's side of `--mirror`."""

import os
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Thread

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.notices import notice
from pairsweep.orchestrator.plan.model import Plan
from pairsweep.orchestrator.store.mirror.download import download, with_index
from pairsweep.orchestrator.store.mirror.remote import Remote
from pairsweep.orchestrator.store.mirror.url import checked_url
from pairsweep.orchestrator.store.run import Run
from pairsweep.orchestrator.text import command
from pairsweep.workers.spec.text import one_line
from pairsweep.workers.system.processes import python_module

# How long a run that has ended waits for its store. An interrupted one may soon be killed.
_PATIENCE_SECONDS = 60
_INTERRUPTED_PATIENCE_SECONDS = 10


def claim_mirror(url: str, plan: Plan) -> None:
    """Raise `BadInput` unless this plan's run can be mirrored there."""
    try:
        remote = Remote(checked_url(url))
        there = with_index(remote, lambda index: index.plan_id if index else None)
        if there not in (None, plan.id):
            raise BadInput(
                f"{url} already holds another run, which `pairsweep resume` continues. Give each its own URL."
            )
        remote.create()
    except OSError as error:
        raise BadInput(one_line(f"cannot write to the mirror {url}: {error}")) from None


def catch_up(run: Run, project: Path, url: str) -> None:
    """Take the mirror's rows, if it has more than the run's folder. The caller holds the run's lock."""
    try:
        download(Remote(url), run.plan, run.folder, project)
    except OSError as error:
        notice(one_line(f"Going on from {run.path}, since the mirror cannot be read: {error}"))


@contextmanager
def mirroring(run: Run, home: Path, url: str, say: Callable[[str], None]) -> Iterator[None]:
    """Copy the run while the block lasts, and once more at its end. `say` is called from another thread."""
    with subprocess.Popen(
        [*python_module("pairsweep.orchestrator.actions.mirror.copier"), url, os.path.abspath(run.path), home],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        bufsize=0,
        start_new_session=True,
    ) as copier:
        relay = Thread(target=_relay, args=(copier, say), daemon=True)
        relay.start()
        patience = _INTERRUPTED_PATIENCE_SECONDS
        try:
            yield
            patience = _PATIENCE_SECONDS
        finally:
            finished = _finish(copier, patience)
            relay.join()
            if not finished:
                again = command("resume", run.path)
                notice(f"Warning: {url} lacks the latest rollouts. They are in {run.path}. To send them:\n  {again}")


def _relay(copier: subprocess.Popen[bytes], say: Callable[[str], None]) -> None:
    for line in copier.stdout or ():
        say(line.decode(errors="replace").rstrip())


def _finish(copier: subprocess.Popen[bytes], patience: float) -> bool:
    """Whether the mirror is up to date. The copier has ended either way."""
    assert copier.stdin
    with suppress(BrokenPipeError, subprocess.TimeoutExpired, KeyboardInterrupt):
        copier.stdin.write(b"\n")
        with suppress(subprocess.TimeoutExpired):
            copier.wait(3)
        if copier.poll() is None:
            notice(f"Waiting up to {patience:.0f} s for the mirror")
            copier.wait(patience)
    copier.kill()
    return copier.wait() == 0
