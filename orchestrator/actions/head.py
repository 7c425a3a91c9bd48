"""What `submit` and `fetch` run on the head."""

import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from pairsweep.orchestrator.store.ledger import LEDGER
from pairsweep.orchestrator.store.run import LOCK
from pairsweep.orchestrator.store.status import STATUS_FILE
from pairsweep.workers.system.processes import python_module

_LOG = Path("driver.log")


def detach(home: Path, run: Path, verb: str, *options: str) -> int:
    """Start a driver that outlives this connection, and stay until it is under way or has refused."""
    (run / STATUS_FILE).unlink(missing_ok=True)
    where = [f"--out={run.resolve()}"] if verb == "run" else [str(run.resolve()), f"--folder={home.resolve()}"]
    with open(_LOG, "wb") as log:
        driver = subprocess.Popen(
            [*python_module("pairsweep"), verb, *options, *where, "--ray=auto"],
            cwd=home,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    while driver.poll() is None and not (run / STATUS_FILE).exists():
        time.sleep(0.1)
    sys.stdout.buffer.write(_LOG.read_bytes())
    return driver.returncode or 0


def stage_outbox(home: Path, run: Path) -> int:
    """Hard links, so that nothing changes or vanishes while it is being copied."""
    outbox = Path(".outbox")
    shutil.rmtree(outbox, ignore_errors=True)
    unwanted = shutil.ignore_patterns(".*.partial", LOCK, STATUS_FILE)
    shutil.copytree(run, outbox, ignore=unwanted, copy_function=os.link)
    shutil.copy(_LOG, outbox)
    with suppress(FileNotFoundError):
        shutil.copy(home / LEDGER, outbox)
    return 0


if __name__ == "__main__":
    step, sweep_folder, run_folder, *words = sys.argv[1:]
    paths = Path(sweep_folder), Path(run_folder)
    sys.exit(detach(*paths, *words) if step == "detach" else stage_outbox(*paths))
