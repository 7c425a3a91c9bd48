"""A run's folder as the source of a report."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from itertools import pairwise
from typing import Any

import numpy as np

from pairsweep.orchestrator.plan.model import Plan
from pairsweep.orchestrator.plan.shifts import shifted_problems
from pairsweep.orchestrator.scores.breakdown import feature_names
from pairsweep.orchestrator.scores.facts import Cause, Note, Shift
from pairsweep.orchestrator.scores.inert import inert_params
from pairsweep.orchestrator.scores.model import Scores, Series, with_pairings
from pairsweep.orchestrator.scores.reused import reuse_notes, unjudged
from pairsweep.orchestrator.scores.rows import Rows
from pairsweep.orchestrator.store.rounds import refuse_tuning
from pairsweep.orchestrator.store.run import Run
from pairsweep.orchestrator.text import command
from pairsweep.stats.keys import Keys
from pairsweep.stats.scores import Rules
from pairsweep.stats.ties import Ties


def read_run(run: Run, features: Sequence[str] = ()) -> Scores:
    """Read a run. Each series gets the values of these `features`: metrics, or names from an input's first line."""
    plan = run.plan
    refuse_tuning(run)
    rows = Rows(run, features, feature_names(run.home, plan.sweep_file, plan.sweep.features) if features else ())
    tasks = plan.tasks
    look = plan.look
    series = _series(plan, rows)
    replay = _replay(run)
    complete = rows.finished == plan.planned
    causes = []
    for found in sorted(rows.causes.found.values(), key=lambda f: (-f.count, f.lane, f.position)):
        own = series[found.lane]
        seed = tasks.layout.seeds[found.position]
        causes.append(
            Cause(own.policy, found.status, found.reason, found.count, seed, found.traceback, replay(own, seed))
        )
    built_in = {policy.built_in: policy.name for policy in reversed(tasks.policies)}
    started = datetime.fromtimestamp(plan.created, UTC).strftime("%Y-%m-%d %H:%M UTC")
    return Scores(
        series,
        **terms(plan),
        title=str(run.path),
        budgets=[budget for budget in tasks.budgets if budget],
        notes=[*(inert_params(tasks.lanes, series) if complete and not tasks.is_match else ()), *_notes(run, complete)],
        causes=causes,
        unjudged=unjudged(run),
        run=str(run.path),
        planned_seeds=len(tasks.layout.seeds),
        seed_set=tasks.seed_set,
        holdout=look.holdout,
        look=look.number,
        random=built_in.get("random"),
        oracle=built_in.get("oracle"),
        named_chance=all(problem.traits.named_chance for problem in tasks.problems),
        commands=all(policy.traits.runs_in_child for policy in tasks.policies),
        shifts=_shifts(plan),
        retried=rows.retried,
        nodes=rows.nodes.results(),
        reused=plan.reused,
        environment={"started": started, **plan.environment.model_dump()},
        replay=replay,
    )


def terms(plan: Plan) -> dict[str, Any]:
    """The fields of a source that say how its scores are judged. An export carries them too."""
    sweep = plan.sweep
    problems = plan.tasks.problems
    look = plan.look
    metrics = (
        (problem.score or ("return" if problem.traits.has_world else "score")).rpartition(":")[2]
        for problem in problems
    )
    spent = f"This holdout is spent, so there is no verdict. {look.reason or ''}".strip()
    return {
        "baseline": sweep.baseline,
        "rules": Rules(
            sweep.objective,
            sweep.margin,
            sweep.failure_score,
            sweep.scale,
            sweep.alpha,
            aggregate=sweep.aggregate,
            match=plan.tasks.is_match,
        ),
        "planned": plan.planned,
        "metric": ", ".join(dict.fromkeys(metrics)),
        "references": {problem.name: problem.reference for problem in problems if problem.name and problem.reference},
        "withheld": spent if look.holdout == "spent" else None,
    }


def _shifts(plan: Plan) -> list[Shift]:
    shifted = shifted_problems(plan.sweep, plan.tasks.seeds)
    return [Shift(one.problem.name, one.declared, one.point) for one in shifted if one.point]


def _series(plan: Plan, rows: Rows) -> list[Series]:
    tasks = plan.tasks
    series = []
    planned = tasks.layout.seeds
    seeds = planned if isinstance(planned, range) else np.array(planned, np.int64)
    for start, stop in pairwise(np.cumsum([0, *map(sum, tasks.stages)]).tolist()):
        # Completion order favours short rollouts, so scores after the stage's first hole are not used.
        count = min(map(rows.prefix, range(start, stop)))
        for index, lane in enumerate(tasks.lanes[start:stop], start):
            policy = lane.policy
            # In a match a bot may have a budget of its own, which is not what its games are filed under.
            budget = tasks.budgets[tasks.lane_keys[index].budget]
            series.append(
                Series(
                    policy.name,
                    seeds=seeds[:count],
                    problem=lane.problem.name,
                    budget=budget.text if budget else None,
                    opponent=lane.opponent.name if lane.opponent else None,
                    training_run=policy.training_run,
                    step=policy.training_step,
                    checkpoint=policy.checkpoint,
                    cohort=lane.batch,
                    cases=bool(tasks.seeds.cases),
                    ties=_ties(rows, index, seeds, lane.batch),
                    deadline_ms=lane.deadline * 1e3,
                    **rows.columns(index, count),
                )
            )
    return with_pairings(series, tasks.pairings)


def _ties(rows: Rows, lane: int, seeds: Keys, batch: int | None) -> tuple[Ties, ...]:
    """A row that does not say how large its cohort was had the lane's whole `batch`."""
    tied = rows.counters.of(lane).get("tied_batch") if batch else None
    if not tied or not batch:
        return ()
    return (Ties(seeds, int(tied.maximum) if tied.count >= rows.prefix(lane) else batch),)


def _replay(run: Run) -> Callable[[Series, int], str]:
    tasks = run.plan.tasks
    has_many_policies = len({policy.name for policy in tasks.policies}) > 2

    def replay(series: Series, seed: int) -> str:
        choices = {
            "--budget": len(tasks.budgets) > 1 and series.budget,
            "--problem": len(tasks.problems) > 1 and series.problem,
            "--checkpoint": series.checkpoint,
            "--opponent": has_many_policies and series.opponent,
        }
        words = [word for flag, value in choices.items() if value for word in (flag, value)]
        return command("replay", run.path, "--policy", series.policy, "--seed", seed, *words)

    return replay


def _notes(run: Run, complete: bool) -> list[Note]:
    plan = run.plan
    look = run.plan.look
    if not complete and run.folder.has_driver():
        return [
            Note("running", "The run is still going. To follow it:", command("watch", run.path)),
            Note("resume", "If it stops before the end:", command("resume", run.path)),
        ]
    if not complete:
        return [Note("resume", "To finish the run:", command("resume", run.path))]
    notes = reuse_notes(run)
    if look.holdout != "spent" and (look.reason or look.reproduces):
        notes.append(Note("reproduction", look.reason or f"This run reproduces {look.reproduces}."))
    if plan.tasks.seed_set in ("tuning", "validation") and len({policy.name for policy in plan.tasks.policies}) > 1:
        text = f"This is look {look.number} on these seeds. To confirm on fresh ones:"
        notes.append(Note("look", text, command("confirm", run.path)))
    return notes
