"""Lines said while a plan is being prepared."""

import sys

from pairsweep.orchestrator.terminal.text import printable


def notice(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)
