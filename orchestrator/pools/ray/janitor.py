"""Waits until the driver has gone, then ends what is left of its private Ray and removes its folder."""

import shutil
import signal
import sys
import time
from contextlib import suppress

import psutil


def _kill_users_of(folder: str) -> bool:
    found = False
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            # The folder's name is random, so only processes of this one Ray have it.
            if process.environ().get("RAY_TMPDIR") == folder:
                process.kill()
                found = True
    return found


def main(folder: str) -> None:
    # Slurm sends this to every process of a job that it ends.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    sys.stdin.read()
    while _kill_users_of(folder):
        time.sleep(0.01)
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main(sys.argv[1])
