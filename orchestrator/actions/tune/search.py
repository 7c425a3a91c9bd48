"""Running a search to its end: each round is chosen, written down, and then played."""

import math
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from time import monotonic

import numpy as np
from threadpoolctl import threadpool_limits

from pairsweep.orchestrator.actions.run import Launched, PoolChoice, launch, relaunch, resumable
from pairsweep.orchestrator.actions.tune.request import tuning_request
from pairsweep.orchestrator.driver.drive import driving_rounds
from pairsweep.orchestrator.driver.rounds import Place
from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.freeze.freeze import Request
from pairsweep.orchestrator.notices import release_notices
from pairsweep.orchestrator.plan.model import Tuning
from pairsweep.orchestrator.plan.pairings import BLOCK_LANES
from pairsweep.orchestrator.plan.rounds import HEAT, Round, watches_clock
from pairsweep.orchestrator.plan.space import ParamSpace
from pairsweep.orchestrator.protocol.tuning import record_tuning
from pairsweep.orchestrator.render.live import LiveView
from pairsweep.orchestrator.report.tuning import TuningReport, is_complete, report_tuning
from pairsweep.orchestrator.scores.rounds import RoundScores, read_round
from pairsweep.orchestrator.store.rounds import Begun, begun_rounds, write_round
from pairsweep.orchestrator.store.run import Run
from pairsweep.orchestrator.text import duration, listing
from pairsweep.stats.scores import Floats
from pairsweep.stats.search.method import candidates
from pairsweep.stats.search.schedule import FEWEST_ROLLOUTS, Shape, first_shape, positions, schedule
from pairsweep.workers.spec.text import counted, one_line

# The share of the time left that is planned for, since better candidates are often slower.
_PLANNED_TIME = 0.9

_Drive = Callable[[Run, Place], None]


@contextmanager
def start_search(request: Request, tuning: Tuning, options: PoolChoice, out: Path | None) -> Iterator[TuningReport]:
    """Run a search to its end. The pool shuts down after the `with` block."""
    with launch(tuning_request(request, tuning.policy), options, out, tuning) as launched:
        yield _finish(launched)


@contextmanager
def resume_search(
    path: Path, options: PoolChoice, home: Path | None = None, *, other_packages: bool = False
) -> Iterator[TuningReport]:
    tuning = Run.open(path).plan.tuning
    if tuning and not (tuning.rollouts or tuning.seconds):
        raise BadInput(f"{path} was driven by your own optimiser, so pairsweep cannot go on with it.")
    with relaunch(path, options, home, other_packages=other_packages) as launched:
        yield _finish(launched)


def _finish(launched: Launched) -> TuningReport:
    run = launched.run
    # The surrogate's matrices are small, and idle BLAS threads spin on the workers' cores.
    with resumable(run, lacking="winner"), threadpool_limits(1, "blas"):
        search = _Search(run)
        notices = release_notices()
        if is_complete(search.played):
            sys.stderr.write(notices)
        else:
            run.folder.submission.unlink(missing_ok=True)
            with (
                LiveView(run.path, warnings=1) as view,
                driving_rounds(run, launched.job, launched.pool, view) as drive,
            ):
                view.say(search.header(launched.placement.describe()) + notices)
                search.play(drive)
        report = report_tuning(run)
        record_tuning(run, report)
        return report


class _Search:
    def __init__(self, run: Run) -> None:
        plan = run.plan
        assert plan.tuning
        self._run = run
        self._tuning = plan.tuning
        self._params = ParamSpace(plan.sweep.policies[plan.tuning.policy].search)
        self._seeds = plan.tasks.seeds.values
        # The rollouts that one candidate takes on one seed.
        self._cost = len(plan.tasks.problems) * (BLOCK_LANES if plan.tasks.is_match else 1)
        self._at_once = HEAT if watches_clock(plan) else math.inf
        self.played = list(map(read_round, begun_rounds(run)))
        spent = self.played[-1].begun.round.after + self.played[-1].seconds if self.played else 0
        self._began = monotonic() - spent

    def header(self, workers: str) -> str:
        tuning = self._tuning
        limit = duration(tuning.seconds) if tuning.seconds else counted(tuning.rollouts or 0, "rollout")
        done = sum(one.finished for one in self.played)
        facts = [counted(len(self._seeds), f"{self._run.plan.tasks.seed_set} seed")]
        facts += [f"at {budget}" for budget in self._run.plan.sweep.budgets]
        if done:
            facts.append(f"{counted(done, 'rollout')} already done")
        what = one_line(f"{listing(list(self._params.search), 6)} of {tuning.policy}: {', '.join(facts)}")
        return f"Tuning within {limit}, with {workers}\n{what}\nResults go to {self._run.path}\n"

    def play(self, drive: _Drive) -> None:
        for index, one in enumerate(self.played):
            if not one.complete:
                self.played[index] = self._play(drive, one.begun, index)
        while not is_complete(self.played):
            shapes = self._shapes()
            if shapes:
                begun = write_round(self._run, len(self.played) + 1, self._round(shapes))
                self.played.append(self._play(drive, begun, len(self.played)))
            else:
                # Time is up, so the latest round was the last.
                last = self.played.pop().begun.round.model_copy(update={"last": True})
                self.played.append(read_round(write_round(self._run, len(self.played) + 1, last)))

    def _play(self, drive: _Drive, begun: Begun, index: int) -> RoundScores:
        before = sum(one.finished for one in self.played[:index])
        stage = f"round {index + 1}"
        if self._tuning.seconds:
            place = Place(stage, before, before + begun.run.plan.planned, self._began + self._tuning.seconds)
        else:
            shapes = self._fixed_shapes()
            planned = sum(shape.rollouts for shape in shapes) * self._cost
            place = Place(f"{stage} of {len(shapes)}", before, planned)
        drive(begun.run, place)
        return read_round(begun)

    def _fixed_shapes(self) -> list[Shape]:
        assert self._tuning.rollouts
        rollouts = self._tuning.rollouts // self._cost
        return schedule(self._params.space, rollouts, len(self._seeds), at_once=self._at_once)

    def _shapes(self) -> list[Shape]:
        """The rounds that remain. Within a time, they are sized by the pace of the latest one."""
        if not self._tuning.seconds:
            return self._fixed_shapes()[len(self.played) :]
        space = self._params.space
        if not self.played:
            return [first_shape(space, len(self._seeds))] * 2
        latest = self.played[-1]
        spent = monotonic() - self._began
        pace = latest.finished / self._cost / (spent - latest.begun.round.after)
        rollouts = int(_PLANNED_TIME * (self._tuning.seconds - spent) * pace)
        if rollouts < FEWEST_ROLLOUTS:
            return []
        return schedule(space, rollouts, len(self._seeds), done=len(self.played), at_once=self._at_once)

    def _round(self, shapes: list[Shape]) -> Round:
        after = monotonic() - self._began
        heard = [one.heard(self._params) for one in self.played]
        rows = candidates(self._params.space, heard, shapes[0].candidates, seed=self._seeds[0], start=self._start())
        used = sum(len(one.begun.round.seeds) for one in self.played)
        return Round(
            points=list(map(self._params.params, rows)),
            seeds=[self._seeds[position] for position in positions(used, shapes[0].seeds, len(self._seeds))],
            last=len(shapes) == 1,
            after=after,
        )

    def _start(self) -> Floats | None:
        """The values that the policy has now, or failing that a baseline of the same code, if they are in range."""
        sweep = self._run.plan.sweep
        table = sweep.policies[self._tuning.policy]
        baseline = sweep.policies[sweep.baseline]
        [row] = self._params.rows([(baseline.params if baseline.target == table.target else {}) | table.params])
        return None if np.isnan(row).any() else row
