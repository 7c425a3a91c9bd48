"""Why no nodes come. Ray's status of its autoscaler leaves out the cloud's reasons, so this reads its logs."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pairsweep.workers.spec.text import counted, one_line

# In beats of about a second. A refusal may pass, as when a quota still counts nodes that are shutting down.
_REFUSED_PATIENCE = 120
_PATIENCE = 1800
# The autoscaler tries every few seconds, so a refusal that it has not repeated for this long is over.
_FRESH = 60

_LAUNCH_FAILED = re.compile(r"Failed to launch \d+ node\(?s\)? of type ([^\s:]+)[:.] (.+)")
_SET_UP_FAILED = re.compile(r"Ray installation failed on instance \S+: (.+)")
_NO_TYPE = "No available node types can fulfill resource request"


@dataclass(frozen=True)
class Refusal:
    text: str
    # Whether asking again is unlikely to help. A cloud's spare capacity comes back by itself.
    lasting: bool


class Autoscaler:
    """Follows the logs of a cluster's autoscaler from now on. Away from the head there are none, and it only waits."""

    def __init__(self, logs: Path, cpus: int) -> None:
        self._cpus = cpus
        self._scales = False
        monitor = logs / "monitor.log"
        # A cluster of fixed size has a read-only autoscaler, whose complaints mean nothing.
        with suppress(OSError), open(monitor, "rb") as log:
            self._scales = b"readonly" not in log.read(2**16)
        files = (monitor, logs / "events" / "event_AUTOSCALER.log")
        self._read_to = {file: file.stat().st_size if file.is_file() else 0 for file in files}
        self._refusal: Refusal | None = None
        self._beats_since_refusal = self._refused_beats = self._empty_beats = 0
        self._said: set[str] = set()

    def beat(self) -> list[str]:
        """Returns what the user has not yet heard."""
        self._beats_since_refusal += 1
        news = []
        for refusal in filter(None, map(self._refusal_in, self._new_lines())):
            self._refusal = refusal
            self._beats_since_refusal = 0
            # Requests' numbers and zones vary from one try to the next.
            kind = refusal.text[:80]
            if kind not in self._said:
                self._said.add(kind)
                news.append(f"The autoscaler {refusal.text}")
        return news

    def note_node(self) -> None:
        """In this beat, the cluster has a node that is large enough."""
        self._refused_beats = self._empty_beats = 0

    def note_no_node(self) -> str | None:
        """In this beat it has none. Returns the reason to stop waiting, once there is one."""
        refusal = self._refusal
        refused = refusal and refusal.lasting and self._beats_since_refusal < _FRESH
        self._refused_beats = self._refused_beats + 1 if refused else 0
        self._empty_beats += 1
        if self._refused_beats < _REFUSED_PATIENCE and self._empty_beats < _PATIENCE:
            return None
        waited = f"no node with {counted(self._cpus, 'CPU')} came in {self._empty_beats // 60} minutes."
        return f"{waited} The autoscaler {refusal.text}" if refusal else waited

    def _new_lines(self) -> list[str]:
        lines = []
        for file, offset in self._read_to.items():
            with suppress(OSError), open(file, "rb") as log:
                start = log.seek(offset if offset <= file.stat().st_size else 0)  # Ray rotates its logs
                text = log.read()
                whole = text[: text.rfind(b"\n") + 1]
                self._read_to[file] = start + len(whole)
                lines += whole.decode(errors="replace").splitlines()
        return lines

    def _refusal_in(self, line: str) -> Refusal | None:
        if found := _LAUNCH_FAILED.search(line):
            reason = one_line(found[2].removeprefix("Node Launch Exception ").partition('", "')[0])[:300]
            return Refusal(f"cannot launch a node of type {found[1]}: {reason}", "capacity" not in reason.lower())
        if found := _SET_UP_FAILED.search(line):
            return Refusal(f"cannot set up its new nodes: {one_line(found[1])[:300]}", lasting=False)
        if _NO_TYPE in line and self._scales:
            reason = f"may launch no node with {counted(self._cpus, 'CPU')}. Check its node types and max_workers."
            return Refusal(reason, lasting=True)
        return None
