"""A tuning run whose rounds the user's own optimiser chooses."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from pairsweep.orchestrator.actions.run import PoolChoice, launch
from pairsweep.orchestrator.actions.tune.request import tuning_request
from pairsweep.orchestrator.driver.drive import driving_rounds
from pairsweep.orchestrator.driver.rounds import Place
from pairsweep.orchestrator.freeze.freeze import Request
from pairsweep.orchestrator.notices import release_notices
from pairsweep.orchestrator.plan.model import Tuning
from pairsweep.orchestrator.plan.points import Point
from pairsweep.orchestrator.plan.rounds import Round
from pairsweep.orchestrator.protocol.tuning import record_tuning
from pairsweep.orchestrator.render.live import LiveView
from pairsweep.orchestrator.report.tuning import report_tuning
from pairsweep.orchestrator.scores.rounds import read_round
from pairsweep.orchestrator.store.rounds import write_round
from pairsweep.orchestrator.store.run import Run
from pairsweep.stats.scores import Floats
from pairsweep.workers.spec.text import one_line


class Evaluation:
    def __init__(self, run: Run, view: LiveView, drive: Callable[[Run, Place], None]) -> None:
        self.run = run
        self._view = view
        self._drive = drive
        self._rounds = self._rollouts = 0

    def play(self, round: Round) -> Floats:
        """Its scores by candidate, seed and problem, with NaN for a failure."""
        self._rounds += 1
        begun = write_round(self.run, self._rounds, round)
        before = self._rollouts
        self._rollouts += begun.run.plan.planned
        with self._view:
            self._drive(begun.run, Place(f"round {self._rounds}", before, self._rollouts))
        return read_round(begun).scores


@contextmanager
def evaluation(
    request: Request, name: str, first: Point, options: PoolChoice, out: Path | None
) -> Iterator[Evaluation]:
    """Build, and load the policy with the params of the `first` candidate."""
    with launch(tuning_request(request, name, [first]), options, out, Tuning(policy=name)) as launched:
        run = launched.run
        view = LiveView(run.path, warnings=1)
        header = f"Evaluating {one_line(name)} with {launched.placement.describe()}\nResults go to {run.path}\n"
        view.say(header + release_notices())
        with driving_rounds(run, launched.job, launched.pool, view) as drive:
            yield Evaluation(run, view, drive)
        record_tuning(run, report_tuning(run))
