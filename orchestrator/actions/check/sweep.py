"""Checking a whole sweep: its problems first, then its policies."""

import os
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from math import inf

from pairsweep.orchestrator.actions.check.games import MatchTrials
from pairsweep.orchestrator.actions.check.luck import LuckTrials
from pairsweep.orchestrator.actions.check.policies import Trials
from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.freeze.freeze import Request, freeze
from pairsweep.orchestrator.plan.space import ParamSpace
from pairsweep.workers.host.messages import HAS_VALUE, Finding
from pairsweep.workers.slot.slot import Slot
from pairsweep.workers.spec.faults import Lost, SetupFault
from pairsweep.workers.spec.job import Problem
from pairsweep.workers.system.machine import usable_cores

_SEEDS = 20
_MORE_SEEDS = 51
_PROBE_SECONDS = 60.0


def _with_values(request: Request) -> Request:
    """Give searched params that have no value the middle of their range, or their first choice."""
    points = {}
    for name, table in request.sweep.policies.items():
        if unset := {key: values for key, values in table.search.items() if key not in table.params}:
            points[name] = ParamSpace(unset).samples()[:1]
    return replace(request, points=points)


@dataclass(frozen=True)
class Checked:
    ok: bool
    planned: int
    workers: int
    # After start-up. None if there are faults.
    estimated_seconds: float | None
    findings: list[Finding]


class Check:
    def __init__(self, request: Request, workers: int | None) -> None:
        """Raises `BadInput` for whatever would keep a run from starting. `workers` are those of the estimate."""
        if workers is not None and workers < 1:
            raise BadInput(f"--workers must be at least 1, not {workers}.")
        # No score counts, so a file may change meanwhile, as a policy's own log does.
        self.job = replace(freeze(_with_values(request)).job, frozen_at=inf)
        self._seeds = list(self.job.layout.seeds[:_SEEDS])
        self.trials = (MatchTrials if self.job.is_match else Trials)(self.job, self._seeds)
        self._sweep = request.sweep
        self._workers = workers or max(1, usable_cores() // self.job.cpus)

    def summary(self, findings: list[Finding]) -> Checked:
        ok = all(finding.level != "fault" for finding in findings)
        seconds = self.trials.seconds / self._workers if ok else None
        return Checked(ok, self.job.layout.total, self._workers, seconds, findings)

    def findings(self) -> Iterator[Finding]:
        played = {lane.problem.name: i for i, lane in enumerate(self.job.lanes) if lane.policy.traits.plays_in_world}
        broken = set()
        valued = set()
        for name, index in played.items():
            for finding in self._probe(index):
                if finding.text == HAS_VALUE:
                    valued.add(name)
                    continue
                yield finding
                if finding.level == "fault":
                    broken.add(name)
        if broken and len(broken) == len({lane.problem.name for lane in self.job.lanes}):
            return
        try:
            yield from self.trials.findings(broken)
        except (SetupFault, Lost) as fault:
            yield Finding("fault", "sweep", str(fault))
            return
        for index in played.values():
            problem = self.job.lanes[index].problem
            if problem.name not in broken:
                yield from self._luck(problem, has_value=problem.name in valued)

    def _luck(self, problem: Problem, *, has_value: bool) -> Iterator[Finding]:
        """Try `luck` where it is set, or where it could be and the simulator has a value."""
        if not problem.luck and (not has_value or problem.score or self._sweep.against_luck):
            return
        try:
            yield from LuckTrials(self.job, self._sweep.baseline).findings(problem)
        except (SetupFault, Lost) as fault:
            text = str(fault).removeprefix(f"{problem.place}: ")
            yield Finding("fault" if problem.luck else "warning", f"{problem.place}.luck", text)

    def _probe(self, index: int) -> list[Finding]:
        lane = self.job.lanes[index]
        # A simulator takes any seed, so a rare fault gets more chances to show. No score is looked at.
        more = range(max(self._seeds) + 1, max(self._seeds) + _MORE_SEEDS) if lane.problem.traits.named_chance else ()
        seconds = _PROBE_SECONDS + min(lane.deadline * _SEEDS, 10 * _PROBE_SECONDS)
        with closing(Slot(self.job, "", os.environ)) as slot:
            try:
                return slot.probe(index, [*self._seeds, *more], seconds)
            except (SetupFault, Lost) as fault:
                return [Finding("fault", lane.problem.place, str(fault))]
