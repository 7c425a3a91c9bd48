"""How a report's figures were made, as a paragraph for a paper. It says only what the report knows."""

from collections.abc import Iterator

from pairsweep.orchestrator.render.sections.overview import confidence
from pairsweep.orchestrator.report.model import Report
from pairsweep.orchestrator.report.tasks import task_scores
from pairsweep.orchestrator.text import listing
from pairsweep.workers.spec.text import counted

_INTERVALS = {
    "hull": "the hull of Student's interval and Hall's skewness-corrected one, over the paired differences",
    "tango": "Tango's score interval for paired outcomes",
    "sign": "a sign-based bound for differences that do not vary",
    "welch": "Welch's interval for independent samples",
    "newcombe": "Newcombe's interval for two independent proportions",
    "crossed": "a conservative t interval that counts the variation of both training runs and evaluation seeds",
}
_SCALES = {"absolute": "difference", "relative": "relative difference", "log": "log difference"}


def method(report: Report) -> str:
    return " ".join(
        sentence for part in (_design, _protocol, _training, _failures, _analysis, _limits) for sentence in part(report)
    )


def _design(report: Report) -> Iterator[str]:
    tasks = len({score.problem for policy in report.policies for score in task_scores(policy)})
    where = f" in each of {tasks:,} {'settings' if report.shifts else 'tasks'}" if tasks > 1 else ""
    if report.planned_seeds:
        seeds = counted(report.planned_seeds, "evaluation seed")
        fixed = "" if report.withheld else ", fixed before the evaluation began"
        yield f"Every policy is scored on the same {seeds}{where}{fixed}."
    elif where:
        yield f"Policies were scored{where}."
    if budgets := [budget for budget in dict.fromkeys(policy.budget for policy in report.policies) if budget]:
        yield f"{'Budgets were' if len(budgets) > 1 else 'The budget was'} {listing(budgets, len(budgets))}."


def _protocol(report: Report) -> Iterator[str]:
    if report.holdout == "fresh":
        yield "The seeds were held out from tuning."
    elif report.seed_set:
        yield f"The seeds are the {report.seed_set} set, not a fresh holdout, and this was look {report.look} at them."
    if report.normalised:
        yield "Aggregates are of scores normalised by each task's reference scores."


def _training(report: Report) -> Iterator[str]:
    trained = [policy for policy in report.policies if policy.training]
    if not trained:
        return
    counts = sorted({score.training_runs for policy in trained for score in task_scores(policy)})
    runs = f"{counts[0]:,} to {counts[-1]:,} training runs" if len(counts) > 1 else counted(counts[0], "training run")
    each = " a task" if trained[0].problems else ""
    yield f"Trained methods have {runs}{each}."
    if any(len(run.checkpoints) > 1 for policy in trained if policy.training for run in policy.training.runs):
        yield "Each training run is scored at its last checkpoint."


def _failures(report: Report) -> Iterator[str]:
    failed = sum(policy.failed for policy in report.policies)
    if not failed:
        return
    total = sum(policy.n for policy in report.policies)
    if report.failure_score is None:
        yield f"Of {total:,} rollouts, {failed:,} failed. They are left out of means, and never help a verdict."
    else:
        yield f"Of {total:,} rollouts, {failed:,} failed, and were scored {report.failure_score:g}."


def _analysis(report: Report) -> Iterator[str]:
    results = [result for result in report.comparisons if result.method in _INTERVALS]
    if results:
        statistic = "interquartile mean" if results[0].statistic == "iqm" else "mean"
        intervals = ", or ".join(dict.fromkeys(_INTERVALS[result.method] for result in results))
        yield (
            f"Methods are compared with {report.baseline} by the {_SCALES[report.scale]} in {statistic} "
            f"{report.score_name}, at {confidence(report)} confidence, using {intervals}."
        )
        if report.family > 1:
            yield f"The intervals are simultaneous over {report.family:,} comparisons."
        if any(result.luck for result in results):
            yield "Differences subtract a zero-mean control variate for the simulator's luck."
    if any(policy.aggregates for policy in report.policies):
        if report.paper_bootstrap:
            yield "Aggregates and their stratified bootstrap intervals follow Agarwal et al. (2021)."
        else:
            yield "Aggregates are defined as in Agarwal et al. (2021). Their intervals are not that paper's bootstrap."


def _limits(report: Report) -> Iterator[str]:
    if any(note.kind == "unequal_steps" for note in report.notes):
        yield "The checkpoints compared are at unequal training steps."
    if report.withheld:
        # What follows "To" is advice for the user.
        yield report.withheld.partition(" To ")[0].partition("\n")[0]
