"""The process that keeps a mirror up to date. A store that hangs can hold up nothing else.

It prints what the user should hear. A line on its stdin asks it to finish, and the end of stdin ends it.
"""

import os
import signal
import sys
import time
from pathlib import Path
from threading import Event, Thread

from pairsweep.workers.spec.text import one_line

_PAUSE_SECONDS = 2
# Stores charge for each request, so the pause grows to a hundredth of the time run, up to this.
_LONGEST_PAUSE_SECONDS = 30


def _listen(finishing: Event) -> None:
    while os.read(0, 1):
        finishing.set()
    os._exit(1)


def main(url: str, run: str, home: str) -> None:
    # A job's every process may get this signal, and the driver's last commit is still to come.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    finishing = Event()
    Thread(target=_listen, args=(finishing,), daemon=True).start()
    from pairsweep.orchestrator.store.mirror.upload import Uploader
    from pairsweep.orchestrator.store.run import Run

    uploader = Uploader(Run.open(Path(run)), Path(home), url)
    began = time.monotonic()
    failing = False
    while True:
        last = finishing.is_set()
        try:
            uploader.update()
        except Exception as error:  # each kind of store has errors of its own
            if not failing:
                print(one_line(f"The mirror is behind, and will catch up when it can: {error}"), flush=True)
            failing = True
            time.sleep(_PAUSE_SECONDS)
            continue
        if failing:
            print("The mirror has caught up.", flush=True)
        failing = False
        if last:
            return
        finishing.wait(min(max((time.monotonic() - began) / 100, _PAUSE_SECONDS), _LONGEST_PAUSE_SECONDS))


if __name__ == "__main__":
    main(*sys.argv[1:])
