from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pairsweep.orchestrator.cli import options as o
from pairsweep.orchestrator.cli.run import run_and_report


def compare(
    baseline: Annotated[str, Argument(help="A rollout function, such as old.py:run.", show_default=False)],
    candidate: Annotated[str, Argument(help="Another, such as new.py:run.", show_default=False)],
    n: Annotated[int, Option("-n", help="How many seeds.")] = 200,
    start: Annotated[int, Option(help="The first seed.")] = 0,
    objective: Annotated[str, Option(metavar="max|min", help="Whether high or low scores are good.")] = "max",
    budget: Annotated[list[str] | None, Option(help="Such as 50ms or 1000sims. May be repeated.")] = None,
    deadline: Annotated[str | None, Option(help="When a rollout is killed, such as 2s.")] = None,
    memory_limit: Annotated[str | None, Option(help="Such as 2GB.")] = None,
    margin: Annotated[float | None, Option(help="The smallest difference that matters.")] = None,
    failure_score: Annotated[float | None, Option(help="What a failed rollout scores.")] = None,
    gymnasium: Annotated[str | None, Option(metavar="ID", help="Compare two agents on this environment.")] = None,
    out: o.Out = None,
    workers: o.Workers = None,
    ray: o.Ray = None,
    no_ray: o.NoRay = False,
    seeds: Annotated[str, Option(metavar="SET", help="What to call these seeds, such as holdout.")] = "tuning",
    json: o.Json = False,
    require: o.Require = None,
) -> None:
    """Compare two policies, without a sweep file."""
    from pairsweep.orchestrator.actions.run import PoolChoice
    from pairsweep.orchestrator.freeze.freeze import Request
    from pairsweep.orchestrator.sweep.load import parse_sweep, two_policies

    keys = {
        "objective": objective,
        "seeds": {seeds: {"start": start, "count": n}},
        "budgets": budget or [],
        "deadline": deadline,
        "memory_limit": memory_limit,
        "margin": margin,
        "failure_score": failure_score,
        "problem": {"gymnasium": gymnasium} if gymnasium else None,
    }
    request = Request(parse_sweep(two_policies(baseline, candidate, keys), "compare"), Path.cwd(), seed_set=seeds)
    run_and_report(request, PoolChoice(workers, ray, no_ray), out, json, require)
