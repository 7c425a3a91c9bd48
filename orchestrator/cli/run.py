from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from pairsweep.orchestrator.cli import options as o
from pairsweep.orchestrator.errors import BadInput

if TYPE_CHECKING:
    from pairsweep.orchestrator.actions.run import PoolChoice
    from pairsweep.orchestrator.freeze.freeze import Request


def run(
    sweep: o.SweepFile = Path("sweep.toml"),
    out: o.Out = None,
    workers: o.Workers = None,
    ray: o.Ray = None,
    no_ray: o.NoRay = False,
    mirror: o.Mirror = None,
    seeds: Annotated[
        list[str] | None,
        Option(metavar="SET", help="Which seed set to run. Repeat it for a run of each. Default: tuning."),
    ] = None,
    json: o.Json = False,
    require: o.Require = None,
    n: Annotated[int | None, Option("-n", help="How many seeds. Default: as the sweep says.")] = None,
    note: Annotated[str | None, Option("--note", "-m", help="What is new in this version, for standings.")] = None,
    against: Annotated[
        str | None, Option(metavar="REV|RUN", help="Make this commit or earlier version the baseline.")
    ] = None,
    reuse: Annotated[
        bool | None, Option(help="Copy unchanged policies' rollouts from earlier runs. Default: as the sweep says.")
    ] = None,
    reuse_from: Annotated[Path | None, Option(metavar="RUN", help="As --reuse, but only from this run.")] = None,
    outputs: Annotated[
        Path | None, Option(metavar="FOLDER", help="Write the candidate's outputs there, as 0000.txt and so on.")
    ] = None,
) -> None:
    """Run a sweep, and report its verdict."""
    from pairsweep.orchestrator.actions.history.requests import Overrides
    from pairsweep.orchestrator.actions.run import PoolChoice
    from pairsweep.orchestrator.freeze.freeze import Request
    from pairsweep.orchestrator.plan.arrangement import seed_set

    if reuse_from and reuse is False:
        raise BadInput("--reuse-from and --no-reuse contradict each other. Choose one.")
    names = list(dict.fromkeys(seeds or ["tuning"]))
    if len(names) > 1:
        _refuse_for_several_runs({"--out": out, "--outputs": outputs, "--mirror": mirror, "--json": json})
    overrides = Overrides(n, note, against, reuse_from or reuse, outputs)
    # All are checked before the first begins.
    requests = [overrides.applied(Request.from_file(sweep, name), out) for name in names]
    for request in requests:
        seed_set(request.sweep, request.seed_set)
    for request in requests:
        run_and_report(request, PoolChoice(workers, ray, no_ray, mirror), out, json, require, outputs)


def _refuse_for_several_runs(options: dict[str, object]) -> None:
    for flag, value in options.items():
        if value:
            raise BadInput(f"{flag} is for one run, and each --seeds makes its own. Run the sets one at a time.")


def run_and_report(
    request: "Request",
    options: "PoolChoice",
    out: Path | None,
    json: bool,
    require: o.Gate | None,
    outputs: Path | None = None,
) -> None:
    from pairsweep.orchestrator.actions.interrupts import interrupt_on_signals
    from pairsweep.orchestrator.actions.run import start
    from pairsweep.orchestrator.cli.report import check_gate, show_report

    check_gate(request.sweep, require)
    interrupt_on_signals()
    with start(request, options, out) as finished:
        if outputs:
            from pairsweep.orchestrator.actions.history.outputs import write_candidates_outputs

            write_candidates_outputs(finished.run, outputs)
        show_report(finished.report, json=json, require=require)
