from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from pairsweep.orchestrator.cli import options as o

if TYPE_CHECKING:
    from pairsweep.orchestrator.actions.run import PoolChoice
    from pairsweep.orchestrator.freeze.freeze import Request


def run(
    sweep: o.SweepFile = Path("sweep.toml"),
    out: o.Out = None,
    workers: o.Workers = None,
    ray: o.Ray = None,
    no_ray: o.NoRay = False,
    seeds: o.SeedSetName = "tuning",
    json: o.Json = False,
    require: o.Require = None,
    reuse: Annotated[bool, Option("--reuse", help="Copy unchanged policies' rollouts from earlier runs.")] = False,
    reuse_from: Annotated[Path | None, Option(metavar="RUN", help="As --reuse, but only from this run.")] = None,
) -> None:
    """Run a sweep, and report its verdict."""
    from pairsweep.orchestrator.actions.run import PoolChoice
    from pairsweep.orchestrator.freeze.freeze import Request

    request = Request.from_file(sweep, seeds)
    if reuse_from:
        from pairsweep.orchestrator.store.run import Run

        request = replace(request, reuse=(Run.open(reuse_from).path,))
    elif reuse:
        request = replace(request, reuse=(request.home / "runs", request.home, out.parent if out else Path()))
    run_and_report(request, PoolChoice(workers, ray, no_ray), out, json, require)


def run_and_report(
    request: "Request", options: "PoolChoice", out: Path | None, json: bool, require: o.Gate | None
) -> None:
    from pairsweep.orchestrator.actions.run import interrupt_on_signals, start
    from pairsweep.orchestrator.cli.report import check_gate, show_report

    check_gate(request.sweep, require)
    interrupt_on_signals()
    with start(request, options, out) as finished:
        show_report(finished.report, json=json, require=require)
