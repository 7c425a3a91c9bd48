from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pairsweep.orchestrator.cli import options as o


def submit(
    sweep: Annotated[str, Argument(metavar="SWEEP|RUN|URL", help="A sweep to run, or a run to resume.")] = "sweep.toml",
    cluster: Annotated[
        Path | None, Option(metavar="FILE", help="The file that `ray up` was given. Default: cluster.yaml.")
    ] = None,
    slurm: Annotated[bool, Option("--slurm", help="Submit a Slurm job, by default for one whole node.")] = False,
    nodes: Annotated[int | None, Option(metavar="N", help="Ask Slurm for this many whole nodes.")] = None,
    sbatch: Annotated[
        str | None, Option(metavar="OPTIONS", help='More for sbatch, such as "--time=4:00:00 --partition=long".')
    ] = None,
    workers: o.Workers = None,
    seeds: o.SeedSetName = "tuning",
    out: o.Out = None,
    mirror: o.Mirror = None,
) -> None:
    """Start a sweep as a Slurm job, or on a Ray cluster's head. It goes on when you log out."""
    from pairsweep.orchestrator.actions.naming import local_run
    from pairsweep.orchestrator.actions.sending import send
    from pairsweep.orchestrator.actions.slurm.submitting import Allocation
    from pairsweep.workers.spec.text import printable

    allocation = Allocation(nodes, workers, sbatch)
    sent = send(local_run(sweep), allocation, slurm=slurm, cluster=cluster, seeds=seeds, out=out, mirror=mirror)
    print(printable(sent.describe()))
