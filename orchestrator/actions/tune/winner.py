"""Which of a tuning run's candidates the user means."""

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.plan.points import Point
from pairsweep.orchestrator.store.rounds import tried_points
from pairsweep.orchestrator.store.run import Run
from pairsweep.orchestrator.text import command
from pairsweep.workers.spec.text import suggestion


def chosen_point(run: Run, name: str | None) -> Point:
    """The candidate with this name. The tuned policy's own name, or none, means the winner."""
    # SciPy's optimiser loads slowly, and `confirm` imports this module for any run.
    from pairsweep.orchestrator.report.tuning import report_tuning

    assert run.plan.tuning
    tuned = run.plan.tuning.policy
    tried = tried_points(run)
    if name in tried:
        return tried[name]
    if name not in (None, tuned):
        raise BadInput(f'{run.path} has no candidate "{name}". {suggestion(name, [tuned, *tried])}')
    report = report_tuning(run)
    if report.best:
        return tried[report.best.name]
    if report.by_user:
        raise BadInput(f"only your own optimiser knows the winner of {run.path}. Name a candidate, or give its params.")
    if report.complete:
        raise BadInput(f"every rollout of {run.path} failed, so it has no winner.")
    raise BadInput(f"{run.path} is unfinished, so it has no winner yet. To finish it:\n  {command('resume', run.path)}")


def sample_points(run: Run) -> list[Point]:
    """The points at which the tuned policy was frozen. They set the same params as the first candidate."""
    first = next(iter(tried_points(run).values()), {})
    return [{key: policy.params[key] for key in first} for policy in run.plan.tasks.policies if policy.grid]
