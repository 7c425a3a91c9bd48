from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from pairsweep.orchestrator.cli import options as o
from pairsweep.orchestrator.cli.report import refuse_hopeless_gate, show_report
from pairsweep.orchestrator.cli.run import run_and_report
from pairsweep.orchestrator.errors import BadInput

if TYPE_CHECKING:
    from pairsweep.orchestrator.actions.history.comparing import VersionPair


def compare(
    baseline: Annotated[str, Argument(help="A rollout function, such as old.py:run, or a run.", show_default=False)],
    candidate: Annotated[str | None, Argument(help="Another of the same kind. Default: the newest run.")] = None,
    n: Annotated[int | None, Option("-n", help="How many seeds. Default: 200, or those of the runs.")] = None,
    start: Annotated[int | None, Option(help="The first seed. Default: 0.")] = None,
    objective: Annotated[str | None, Option(metavar="max|min", help="Which scores are good. Default: max.")] = None,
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
    seeds: Annotated[str | None, Option(metavar="SET", help="What to call these seeds, such as holdout.")] = None,
    together: Annotated[bool, Option("--together", help="Play two runs' candidates anew, side by side.")] = False,
    by: o.By = None,
    where: o.Where = None,
    json: o.Json = False,
    require: o.Require = None,
) -> None:
    """Compare two functions without a sweep file, or two runs' candidates from their stored rows."""
    from pairsweep.orchestrator.actions.history.naming import versions_named
    from pairsweep.orchestrator.actions.run import PoolChoice
    from pairsweep.orchestrator.freeze.freeze import Request
    from pairsweep.orchestrator.sweep.load import parse_sweep, two_policies

    pool = PoolChoice(workers, ray, no_ray)
    if pair := versions_named(baseline, candidate):
        of_functions: dict[str, object] = {
            "--start": start,
            "--objective": objective,
            "--budget": budget,
            "--deadline": deadline,
        }
        of_functions |= {"--memory-limit": memory_limit, "--gymnasium": gymnasium, "--seeds": seeds}
        _refuse(of_functions, "two runs bring their own")
        rules = {"margin": margin, "failure_score": failure_score}
        if together:
            from pairsweep.orchestrator.actions.history.comparing import together_request

            _refuse({"--by": by, "--where": where}, "give it to `report` afterwards")
            run_and_report(together_request(pair, n, rules), pool, out, json, require)
        else:
            _refuse({"-n": n, "--out": out, "--workers": workers, "--ray": ray}, "nothing is run without --together")
            _show_stored(pair, by, where, rules, json, require)
        return
    _refuse({"--together": together or None, "--by": by, "--where": where}, "it is for two runs")
    seeds = seeds or "tuning"
    keys = {
        "objective": objective or "max",
        "seeds": {seeds: {"start": start or 0, "count": 200 if n is None else n}},
        "budgets": budget or [],
        "deadline": deadline,
        "memory_limit": memory_limit,
        "margin": margin,
        "failure_score": failure_score,
        "problem": {"gymnasium": gymnasium} if gymnasium else None,
    }
    request = Request(parse_sweep(two_policies(baseline, candidate, keys), "compare"), Path.cwd(), seed_set=seeds)
    run_and_report(request, pool, out, json, require)


def _refuse(options: Mapping[str, object], why: str) -> None:
    if given := [name for name, value in options.items() if value is not None]:
        raise BadInput(f"{given[0]} does not apply here: {why}.")


def _show_stored(
    pair: "VersionPair", by: o.By, where: o.Where, rules: dict[str, Any], json: bool, require: o.Gate | None
) -> None:
    from pairsweep.orchestrator.actions.history.comparing import compare_stored
    from pairsweep.orchestrator.scores.features import Breakdown

    report = compare_stored(pair, Breakdown.parse(by, where), rules)
    refuse_hopeless_gate(require, report.margin, 2, "--margin")
    show_report(report, json=json, require=require)
