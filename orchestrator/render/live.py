"""The live view: redrawn in a terminal, and an occasional plain line when piped."""

import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Self

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from pairsweep.orchestrator.driver.aggregator import FirstFailure
from pairsweep.orchestrator.store.status import PolicyProgress, Progress
from pairsweep.orchestrator.text import command, duration
from pairsweep.stats.logistic import elo_of
from pairsweep.workers.spec.text import counted, one_line, printable

_MOST_ROWS = 15
_MOST_WARNINGS = 3
_FIRST_LINE_SECONDS = 5
_LONGEST_SILENCE = 60


def summary(progress: Progress) -> str:
    parts = [f"{progress.finished:,} of {progress.planned:,} rollouts"]
    if progress.stage:
        parts.insert(0, progress.stage)
    if progress.per_second:
        parts.append(f"{progress.per_second:,.0f}/s" if progress.per_second >= 10 else f"{progress.per_second:.2g}/s")
    workers = sum(progress.slots_by_node.values())
    nodes = len(progress.slots_by_node)
    if workers:
        parts.append(counted(workers, "worker") + (f" on {nodes} nodes" if nodes > 1 else ""))
    elif progress.finished < progress.planned:
        parts.append("waiting for workers")
    if progress.retries:
        parts.append(f"{progress.retries:,} retried")
    if progress.seconds_left:
        parts.append(f"{duration(max(1, round(progress.seconds_left)))} left")
    return ", ".join(parts)


def _cells(policy: PolicyProgress, is_match: bool) -> list[str]:
    speed = policy.simulations_per_second
    difference = policy.provisional
    return [
        f"{policy.finished:,}/{policy.planned:,}",
        f"{policy.timeouts:,}",
        f"{policy.other_failures:,}",
        "" if speed is None else f"{speed:,.0f}",
        "" if difference is None else _provisional(difference, is_match),
    ]


def _provisional(difference: float, is_match: bool) -> str:
    return f"{elo_of(difference):+.0f} Elo".replace("inf", "∞") if is_match else f"{difference:+.4g}"


def draw(progress: Progress, height: int) -> Group:
    room = max(1, min(_MOST_ROWS, height - 6))
    shown = progress.policies
    if len(shown) > room:
        # Those in trouble are the ones worth a row.
        chosen = sorted(range(len(shown)), key=lambda i: (i > 0, not shown[i].timeouts + shown[i].other_failures))
        shown = [shown[index] for index in sorted(chosen[:room])]
    table = Table(box=None, pad_edge=False, header_style="dim")
    table.add_column("policy", no_wrap=True, max_width=40 if progress.stage else 22)
    # A tuning run has no baseline to differ from, and its candidates' long names need the room.
    headers = ["done", "timeouts", "failures", "sims/s", *([] if progress.stage else ["provisional"])]
    for header in headers:
        table.add_column(header, justify="right", no_wrap=True)
    for policy in shown:
        table.add_row(Text(one_line(policy.name)), *_cells(policy, progress.is_match)[: len(headers)])
    hidden = len(progress.policies) - len(shown)
    more = [Text(f"and {hidden:,} more", style="dim")] if hidden else []
    bar = Table.grid(padding=(0, 1))
    bar.add_row(ProgressBar(progress.planned, progress.finished, width=16), Text(summary(progress)))
    return Group(table, *more, Text(), bar)


class LiveView:
    """Writes to stderr. A terminal that has gone away never stops a run."""

    def __init__(
        self, run: Path, first_line_after: float = _FIRST_LINE_SECONDS, warnings: int = _MOST_WARNINGS
    ) -> None:
        self._run = run
        # Notebooks and CI set FORCE_COLOR, which must not make a log a screen.
        terminal = None if sys.stderr.isatty() else False
        self._console = Console(stderr=True, highlight=False, force_jupyter=False, force_terminal=terminal)
        self._live = Live(
            console=self._console,
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._began = time.monotonic()
        self._next_line = first_line_after
        self._warnings_left = warnings

    def __enter__(self) -> Self:
        if self._console.is_interactive:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError, SystemExit):
            self._live.stop()

    def say(self, text: str) -> None:
        with suppress(OSError, SystemExit):
            self._console.print(Text(printable(text)), soft_wrap=True)

    def show(self, progress: Progress) -> None:
        elapsed = time.monotonic() - self._began
        if self._console.is_interactive:
            with suppress(OSError, SystemExit):
                self._live.update(draw(progress, self._console.height), refresh=True)
        elif elapsed >= self._next_line:
            self._next_line = elapsed + min(max(elapsed, _FIRST_LINE_SECONDS), _LONGEST_SILENCE)
            self.say(summary(progress))

    def failing(self, policy: str, failure: FirstFailure) -> None:
        if self._warnings_left:
            self._warnings_left -= 1
            replay = command("replay", self._run, "--policy", policy, "--seed", failure.seed)
            self.say(
                f"Every rollout of {one_line(policy)} has failed so far. The sweep goes on; Ctrl-C stops it.\n"
                f"Seed {failure.seed}, {failure.status}: {failure.traceback or failure.reason}\n  {replay}\n"
            )
