"""A slot's processes: a host for each policy file, and a runner for each lane, of which only so many live at once."""

import signal
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from typing import TypeVar

import numpy as np

from pairsweep.workers.host.messages import Died, Fault, Imported, Ready, Reply, Start, Survey, Trace
from pairsweep.workers.rows.board import Board
from pairsweep.workers.slot.link import HostLink, RunnerLink
from pairsweep.workers.spec.faults import LOAD_LIMIT, Lost, SetupFault, Untraceable
from pairsweep.workers.spec.job import Job
from pairsweep.workers.spec.layout import LIVE_LANES
from pairsweep.workers.spec.matches import other_seat
from pairsweep.workers.spec.targets import host_key
from pairsweep.workers.system.machine import free_memory, usable_memory
from pairsweep.workers.system.processes import ending

# The signals with which a machine that is shutting down ends its processes.
SHUTDOWN_SIGNALS = (signal.SIGTERM, signal.SIGKILL, signal.SIGHUP)
# The number of the host and the runner that run a match's games.
REFEREE = -1
_Result = TypeVar("_Result")


class Crew:
    """Hosts and runners are each numbered by their first lane."""

    def __init__(self, job: Job, board: Board, environment: Mapping[str, str], trace: Trace | None) -> None:
        self._job = job
        self._board = board
        self._environment = environment
        self._trace = trace
        first_lanes: dict[object, int] = {}
        self.host_of = np.array([first_lanes.setdefault(host_key(x.policy), i) for i, x in enumerate(job.lanes)])
        # A command is a new process for every rollout, so one runner starts them all.
        commands = [lane.policy.traits.runs_in_child for lane in job.lanes]
        self.runner_of = np.where(commands, self.host_of, np.arange(len(job.lanes)))
        if job.is_match:  # a bot has one runner for both of its seats against one opponent
            self.runner_of = np.array([min(lane, other_seat(lane)) for lane in range(len(job.lanes))])
        # The hosts that can still make a runner. One that cannot fork becomes its runner, and leaves this.
        self._hosts: dict[int, HostLink] = {}
        # The one that played longest ago comes first.
        self._runners: dict[int, RunnerLink] = {}
        # For `cut`, which other threads call.
        self._links: set[HostLink] = set()
        # The runners whose short rollouts were found to depend on the clock.
        self.clock_watchers: set[int] = set()
        self.most_runners = LIVE_LANES
        self._usable_memory = usable_memory()
        self.closed = False
        self._may_trace = True
        self.is_traced = False

    def traced_if_possible(self, work: Callable[[], _Result]) -> _Result:
        """Do some work, and if a program turns out not to bear tracing, do it all again without."""
        try:
            return work()
        except Untraceable:
            self._may_trace = False
            self.drop()
            return work()

    def survey(self, meanwhile: Callable[[], None]) -> list[Survey]:
        links = {host: self._host(host, surveying=True) for host in dict.fromkeys(self.host_of.tolist())}
        meanwhile()
        replies = [self._await(host, link) for host, link in links.items()]
        return [reply for reply in replies if isinstance(reply, Survey)]

    def start_hosts(self, hosts: Iterable[int], meanwhile: Callable[[], None]) -> None:
        """Have these hosts import side by side, and wait for them."""
        wanted = [host for host in hosts if host not in self.host_of[list(self._runners)]]
        for host in wanted:
            self._host(host)
        meanwhile()
        for host in wanted:
            self._imported(host)

    def living(self, runner: int) -> RunnerLink | None:
        """The runner, if it lives. It then counts as the last to have played."""
        link = self._runners.pop(runner, None)
        if link:
            self._runners[runner] = link
        return link

    def hire(self, runner: int, beside: Collection[int] = ()) -> RunnerLink:
        """Start a runner, after retiring others if they are too many or too large. Those `beside` it stay."""
        for other in [other for other in self._runners if other not in beside]:
            if len(self._runners) < self.most_runners and not self._short_of_memory():
                break
            self.retire(other)
        number = REFEREE if runner == REFEREE else int(self.host_of[runner])
        host = self._imported(number)
        link = RunnerLink(host, np.flatnonzero(self.runner_of == runner).tolist())
        if not host.forks:
            del self._hosts[number]
        ready = self._await(number, link)
        assert isinstance(ready, Ready)
        link.pid = ready.pid
        link.may_watch_clock = ready.may_watch_clock
        self._runners[runner] = link
        return link

    def keep_only(self, runners: Iterable[int]) -> None:
        for runner in self._runners.keys() - {REFEREE, *runners}:
            self.retire(runner)

    def retire(self, runner: int) -> None:
        if link := self._runners.get(runner):
            self.bury(runner, link.flush() or link.kill())

    def bury(self, runner: int, death: Died) -> None:
        link = self._runners.pop(runner)
        link.close()
        if death.with_host:
            self._close_host(link.host)

    def loading_fault(self, lanes: Iterable[int], death: Died | None) -> BaseException:
        targets = ", ".join(dict.fromkeys(self._job.lanes[lane].policy.target for lane in lanes))
        if death is None:
            return SetupFault(f"{targets} did not finish loading in {LOAD_LIMIT / 60:g} minutes.")
        text = f"the process loading {targets} {ending(death.code)}.\n{self._board.take_crash_log()}".strip()
        return Lost(text) if -death.code in SHUTDOWN_SIGNALS else SetupFault(text)

    def cut(self) -> None:
        """Have the keepers end everything. Any thread may call this."""
        for link in list(self._links):
            link.cut()

    def flush(self) -> None:
        for link in self._runners.values():
            with suppress(Lost):
                link.flush()

    def drop(self) -> None:
        self.cut()
        for link in list(self._links):
            self._close_host(link)

    def _short_of_memory(self) -> bool:
        """Whether another runner as large as the largest would leave under a tenth of the usable memory."""
        return free_memory() - max(link.peak for link in self._runners.values()) < self._usable_memory / 10

    def _close_host(self, host: HostLink) -> None:
        for runner in [runner for runner, link in self._runners.items() if link.host is host]:
            self._runners.pop(runner).close()
        self._hosts = {number: link for number, link in self._hosts.items() if link is not host}
        self._links.remove(host)
        host.close()

    def _lanes(self, host: int) -> list[int]:
        return list(range(len(self.host_of))) if host == REFEREE else np.flatnonzero(self.host_of == host).tolist()

    def _host(self, host: int, surveying: bool = False) -> HostLink:
        if host not in self._hosts:
            is_heard = self._may_trace and (surveying or bool(self._job.journal))
            lanes = self._lanes(host)
            start = Start(self._job, lanes, surveying, self._trace, refereeing=host == REFEREE, heard=is_heard)
            self._hosts[host] = link = HostLink(start, self._board, self._environment)
            self._links.add(link)
        if self.closed:
            raise Lost("the slot was closed")
        return self._hosts[host]

    def _imported(self, host: int) -> HostLink:
        link = self._host(host)
        if link.forks is None:
            imported = self._await(host, link)
            assert isinstance(imported, Imported)
            link.forks = imported.forks
            self.is_traced = imported.heard
        return link

    def _await(self, host: int, link: HostLink | RunnerLink) -> Reply:
        reply = link.receive(LOAD_LIMIT)
        if reply is None or isinstance(reply, Died):
            raise self.loading_fault(self._lanes(host), reply)
        if isinstance(reply, Fault):
            raise SetupFault(reply.text)
        return reply
