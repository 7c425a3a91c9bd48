from pathlib import Path
from typing import Annotated

from typer import Option

from pairsweep.orchestrator.cli import options as o
from pairsweep.orchestrator.cli.report import show_tuning


def tune(
    sweep: o.SweepFile = Path("sweep.toml"),
    rollouts: Annotated[int | None, Option(metavar="N", help="Spend at most this many rollouts.")] = None,
    time: Annotated[str | None, Option(metavar="10min", help="Or spend about this long.")] = None,
    policy: Annotated[str | None, Option(help="The policy to tune, if several have a search or a grid.")] = None,
    seeds: o.SeedSetName = "tuning",
    out: o.Out = None,
    workers: o.Workers = None,
    ray: o.Ray = None,
    no_ray: o.NoRay = False,
    mirror: o.Mirror = None,
    json: o.Json = False,
) -> None:
    """Search a policy's `search` ranges or its `grid` for the best params. `confirm` then gives the verdict."""
    from pairsweep.orchestrator.actions.interrupts import interrupt_on_signals
    from pairsweep.orchestrator.actions.run import PoolChoice
    from pairsweep.orchestrator.actions.tune.request import ask_search
    from pairsweep.orchestrator.actions.tune.search import start_search
    from pairsweep.orchestrator.freeze.freeze import Request

    request = Request.from_file(sweep, seeds)
    tuning = ask_search(request, policy, rollouts, time)
    interrupt_on_signals()
    with start_search(request, tuning, PoolChoice(workers, ray, no_ray, mirror), out) as report:
        show_tuning(report, json=json)
