"""What `submit` and `fetch` run on the head."""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from pairsweep.orchestrator.store.folder import RunFolder
from pairsweep.orchestrator.store.ledger import LEDGER
from pairsweep.workers.system.processes import python_module

_LOG = Path("driver.log")
# What `submit` says of the laptop's environment, from the sweep's folder.
VARIABLES = ".pairsweep/variables.json"


def detach(home: Path, run: Path, verb: str, *options: str) -> int:
    """Start a driver that outlives this connection, and stay until it is under way or has refused."""
    variables = json.loads((home / VARIABLES).read_bytes())
    if missing := [f"${name}" for name in variables["secrets"] if name not in os.environ]:
        print(f"The sweep reads {', '.join(missing)}. Secrets are not shipped, so set it on the cluster's machines.")
        return 2
    status = RunFolder(run).status
    status.unlink(missing_ok=True)
    where = [f"--out={run.resolve()}"] if verb == "run" else [str(run.resolve()), f"--folder={home.resolve()}"]
    with open(_LOG, "wb") as log:
        driver = subprocess.Popen(
            [*python_module("pairsweep"), verb, *options, *where, "--ray=auto"],
            cwd=home,
            env=os.environ | variables["values"],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    while driver.poll() is None and not status.exists():
        time.sleep(0.1)
    sys.stdout.buffer.write(_LOG.read_bytes())
    return driver.returncode or 0


def stage_outbox(home: Path, run: Path) -> int:
    """Put the run, its driver's output and the ledger where `fetch` copies from."""
    outbox = RunFolder(Path(".outbox"))
    shutil.rmtree(outbox.path, ignore_errors=True)
    RunFolder(run).link_into(outbox.path)
    outbox.driver_log.unlink(missing_ok=True)
    shutil.copy(_LOG, outbox.driver_log)
    with suppress(FileNotFoundError):
        shutil.copy(home / LEDGER, outbox.path)
    return 0


if __name__ == "__main__":
    step, sweep_folder, run_folder, *words = sys.argv[1:]
    paths = Path(sweep_folder), Path(run_folder)
    sys.exit(detach(*paths, *words) if step == "detach" else stage_outbox(*paths))
