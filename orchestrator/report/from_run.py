"""A run's folder as the source of a report."""

from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from itertools import pairwise

import numpy as np

from pairsweep.orchestrator.plan.model import Plan
from pairsweep.orchestrator.report.build import build_report
from pairsweep.orchestrator.report.model import Cause, Note, Report
from pairsweep.orchestrator.report.rows import Rows
from pairsweep.orchestrator.report.source import Options, Series, Source
from pairsweep.orchestrator.store.run import Run
from pairsweep.orchestrator.terminal.text import command
from pairsweep.stats.scores import Rules


def report_run(run: Run, options: Options | None = None, by: str | None = None) -> Report:
    """The report of a run, finished or not. `by` names a metric to group the differences by."""
    return build_report(read_run(run, by), options)


def read_run(run: Run, by: str | None = None) -> Source:
    plan, rows = run.plan, Rows(run, by)
    sweep, tasks, look = plan.sweep, plan.tasks, plan.look
    series, replay = _series(plan, rows), _replay(run)
    causes = []
    for found in sorted(rows.causes.found.values(), key=lambda f: (-f.count, f.lane, f.position)):
        own, seed = series[found.lane], tasks.layout.seeds[found.position]
        causes.append(
            Cause(own.policy, found.status, found.reason, found.count, seed, found.traceback, replay(own, seed))
        )
    built_in = {policy.target: policy.name for policy in reversed(tasks.policies) if policy.kind == "agent"}
    spent = look.holdout == "spent"
    started = datetime.fromtimestamp(plan.created, UTC).strftime("%Y-%m-%d %H:%M UTC")
    return Source(
        series,
        sweep.baseline,
        Rules(sweep.objective, sweep.margin, sweep.failure_score, sweep.scale, sweep.alpha),
        title=str(run.path),
        metric=", ".join(
            dict.fromkeys(
                problem.score or _default_metric(problem.gymnasium or problem.simulator) for problem in tasks.problems
            )
        ),
        references={problem.name: problem.reference for problem in tasks.problems if problem.reference},
        budgets=[budget for budget in tasks.budgets if budget],
        by=by,
        notes=_notes(run, rows.finished == plan.planned),
        causes=causes,
        withheld=f"This holdout is spent, so there is no verdict. {look.reason or ''}".strip() if spent else None,
        run=str(run.path),
        planned=plan.planned,
        planned_seeds=len(tasks.layout.seeds),
        seed_set=tasks.seed_set,
        holdout=look.holdout,
        look=look.number,
        random=built_in.get("random"),
        oracle=built_in.get("oracle"),
        retried=rows.retried,
        nodes=rows.nodes.results(),
        reused=plan.reused,
        environment={"started": started, **plan.environment.model_dump()},
        replay=replay,
    )


def _default_metric(world: str | None) -> str:
    return "return" if world else "score"


def _series(plan: Plan, rows: Rows) -> list[Series]:
    tasks, series = plan.tasks, []
    planned = tasks.layout.seeds
    seeds = planned if isinstance(planned, range) else np.array(planned, np.int64)
    for start, stop in pairwise(np.cumsum([0, *map(sum, tasks.stages)]).tolist()):
        # Completion order favours short rollouts, so scores after the stage's first hole are not used.
        count = min(map(rows.prefix, range(start, stop)))
        for index, lane in enumerate(tasks.lanes[start:stop], start):
            policy = lane.policy
            series.append(
                Series(
                    policy.name,
                    seeds=seeds[:count],
                    problem=lane.problem.name,
                    budget=lane.budget.text if lane.budget else None,
                    training_run=policy.training_run,
                    step=policy.training_step,
                    checkpoint=policy.checkpoint,
                    deadline_ms=lane.deadline * 1e3,
                    **rows.columns(index, count),
                )
            )
    paired = zip(series, plan.baseline_lanes, strict=True)
    return [own if other is None else replace(own, against=series[other]) for own, other in paired]


def _replay(run: Run) -> Callable[[Series, int], str]:
    tasks = run.plan.tasks

    def replay(series: Series, seed: int) -> str:
        choices = {
            "--budget": len(tasks.budgets) > 1 and series.budget,
            "--problem": len(tasks.problems) > 1 and series.problem,
            "--checkpoint": series.checkpoint,
        }
        words = [word for flag, value in choices.items() if value for word in (flag, value)]
        return command("replay", run.path, "--policy", series.policy, "--seed", seed, *words)

    return replay


def _notes(run: Run, complete: bool) -> list[Note]:
    plan, look = run.plan, run.plan.look
    if not complete and run.has_driver():
        return [
            Note("running", "The run is still going. To follow it:", command("watch", run.path)),
            Note("resume", "If it stops before the end:", command("resume", run.path)),
        ]
    if not complete:
        return [Note("resume", "To finish the run:", command("resume", run.path))]
    notes = []
    if look.holdout != "spent" and (look.reason or look.reproduces):
        notes.append(Note("reproduction", look.reason or f"This run reproduces {look.reproduces}."))
    if plan.tasks.seed_set == "tuning" and len({policy.name for policy in plan.tasks.policies}) > 1:
        # `confirm` needs a sweep file, so a quick comparison is only reminded once it has looked twice.
        text = f"This is look {look.number} on these seeds."
        if plan.sweep_file:
            notes.append(Note("look", f"{text} To confirm on fresh ones:", command("confirm", run.path)))
        elif look.number > 1:
            notes.append(Note("look", f"{text} Confirm on fresh ones."))
    return notes
