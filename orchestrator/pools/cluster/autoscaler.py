"""Why no nodes come. Ray's status of its autoscaler leaves out the cloud's reasons, so this reads its logs too."""

import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from math import inf
from pathlib import Path

from pairsweep.workers.spec.text import counted, one_line

# In beats of about a second. A refusal may pass, as when a quota still counts nodes that are shutting down.
_REFUSED_PATIENCE = 120
_PATIENCE = 1800
# The autoscaler tries every few seconds, so what it has not repeated for this long is over.
_FRESH = 60
_SAY_AFTER = 10

_LAUNCH_FAILED = re.compile(r"Failed to launch \d+ node\(?s\)? of type ([^\s:]+)[:.] (.+)")
_SET_UP_FAILED = re.compile(r"Ray installation failed on instance \S+: (.+)")
# It also says this of demand beyond the cluster's maximum, which is no fault.
_NO_TYPE = "No available node types can fulfill resource request"


@dataclass(frozen=True)
class Underway:
    """Whether the autoscaler has asked the cloud for nodes, and whether it has some that are still starting."""

    asked: bool
    starting: bool


@dataclass(frozen=True)
class _Refusal:
    text: str
    # Whether asking again is unlikely to help. A cloud's spare capacity comes back by itself.
    lasting: bool


class _Tail:
    """The lines that are added to a log from now on."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._read_to = file.stat().st_size if file.is_file() else 0

    def new_lines(self) -> list[str]:
        with suppress(OSError), open(self._file, "rb") as log:
            rotated = self._file.stat().st_size < self._read_to
            start = log.seek(0 if rotated else self._read_to)
            text = log.read()
            whole = text[: text.rfind(b"\n") + 1]
            self._read_to = start + len(whole)
            return whole.decode(errors="replace").splitlines()
        return []


class Autoscaler:
    """Follows the logs of a cluster's autoscaler from now on. Away from the head there are none, and it only waits."""

    def __init__(self, logs: Path, cpus: int) -> None:
        self._cpus = cpus
        self._monitor = logs / "monitor.log"
        self._tails = [_Tail(self._monitor), _Tail(logs / "events" / "event_AUTOSCALER.log")]
        self._refusal: _Refusal | None = None
        self._since_refusal = self._since_no_type = inf
        self._hopeless_beats = self._empty_beats = 0
        self._said: set[str] = set()
        self._news: list[str] = []

    def beat(self) -> list[str]:
        """Returns what the user has not yet heard."""
        self._since_refusal += 1
        self._since_no_type += 1
        for line in chain.from_iterable(tail.new_lines() for tail in self._tails):
            if refusal := _refusal_in(line):
                self._refusal = refusal
                self._since_refusal = 0
                self._say(refusal.text)
            elif _NO_TYPE in line:
                self._since_no_type = 0
        news = self._news
        self._news = []
        return news

    def note_node(self) -> None:
        """In this beat, the cluster has a node that is large enough."""
        self._hopeless_beats = self._empty_beats = 0

    def note_no_node(self, underway: Underway) -> str | None:
        """In this beat it has none. Returns the reason to stop waiting, once there is one."""
        hindrance = self._hindrance(underway)
        self._hopeless_beats = self._hopeless_beats + 1 if hindrance else 0
        self._empty_beats += 1
        if hindrance and self._hopeless_beats == _SAY_AFTER:
            self._say(hindrance)
        if self._hopeless_beats < _REFUSED_PATIENCE and self._empty_beats < _PATIENCE:
            return None
        reason = hindrance or (self._refusal.text if self._refusal else "")
        return f"no node with {counted(self._cpus, 'CPU')} came in {self._empty_beats // 60} minutes. {reason}".strip()

    def crash(self) -> str | None:
        """The last line of the autoscaler's traceback, if it left one."""
        with suppress(OSError):
            errors = self._monitor.with_suffix(".err").read_text(errors="replace")
            if "Traceback" in errors:
                return one_line(errors.strip().splitlines()[-1])[:300]
        return None

    def _hindrance(self, underway: Underway) -> str | None:
        """Why no node can come, if that is certain for now."""
        if underway.starting or not self._tells_all():
            return None
        if self._refusal and self._since_refusal < _FRESH:
            return self._refusal.text if self._refusal.lasting else None
        if self._since_no_type < _FRESH and not underway.asked:
            cpus = counted(self._cpus, "CPU")
            return f"The autoscaler may launch no node with {cpus}. Check its node types and max_workers."
        return None

    def _tells_all(self) -> bool:
        """Only version 2 reports what is underway. A read-only one stands for a cluster whose nodes join by hand."""
        with suppress(OSError), open(self._monitor, "rb") as log:
            opening = log.read(2**16)
            return b"autoscaler v2" in opening and b"readonly" not in opening
        return False

    def _say(self, text: str) -> None:
        # The end of a cloud's message varies from one try to the next.
        if text[:90] not in self._said:
            self._said.add(text[:90])
            self._news.append(text)


def _refusal_in(line: str) -> _Refusal | None:
    if found := _LAUNCH_FAILED.search(line):
        reason = one_line(found[2].removeprefix("Node Launch Exception "))[:300]
        text = f"The autoscaler cannot launch a node of type {found[1]}: {reason}"
        return _Refusal(text, lasting="capacity" not in reason.lower())
    if found := _SET_UP_FAILED.search(line):
        return _Refusal(f"The autoscaler cannot set up its new nodes: {one_line(found[1])[:300]}", lasting=False)
    return None


def ask_underway() -> Underway:
    """Ask the cluster that this process has joined."""
    import ray
    from ray.autoscaler.v2.sdk import get_cluster_status

    try:
        status = get_cluster_status(ray.get_runtime_context().gcs_address)
    except ray.exceptions.RayError:  # not knowing is no reason to stop
        return Underway(asked=True, starting=True)
    return Underway(asked=bool(status.pending_launches), starting=bool(status.pending_nodes))
