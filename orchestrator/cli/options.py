"""The options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option


class Gate(StrEnum):
    better = "better"
    no_worse = "no-worse"


def run_path(given: Path | None = None) -> Path:
    from pairsweep.orchestrator.store.newest import named_or_newest

    return named_or_newest(given)


RunPath = Annotated[
    Path,
    Argument(
        metavar="RUN",
        help="A run's folder. Default: the newest.",
        default_factory=run_path,
        callback=run_path,
        show_default=False,
    ),
]
# Text, since a path would lose one of a URL's two slashes.
RunOrUrl = Annotated[
    str | None, Argument(metavar="RUN|URL", help="A run's folder, or its mirror. Default: the newest.")
]
VersionName = Annotated[
    str | None, Argument(metavar="RUN", help="RUN or RUN:POLICY, as in standings. Default: the newest.")
]
SweepFile = Annotated[Path, Argument(metavar="SWEEP", help="A sweep file, or a folder with a sweep.toml.")]
Out = Annotated[Path | None, Option(metavar="RUN", help="The run's folder. Default: runs/NAME-N beside the sweep.")]
Workers = Annotated[
    int | None,
    Option("--workers", "-j", help="Rollouts at once. Default: one a physical core, or all a cluster gives."),
]
Ray = Annotated[
    str | None,
    Option(metavar="local|auto|HOST:PORT", help="A private Ray, the cluster this machine is in, or that one."),
]
NoRay = Annotated[bool, Option("--no-ray", help="Run on this machine without Ray, which starts faster.")]
Mirror = Annotated[
    str | None, Option(metavar="URL", help="Copy the run there as it goes, such as to s3://bucket/planner-1.")
]
Folder = Annotated[Path | None, Option(help="Where the sweep's folder is now, if it has moved.")]
SeedSetName = Annotated[str, Option("--seeds", metavar="SET", help="Which seed set to run.")]
Json = Annotated[bool, Option("--json", help="Print one JSON document on stdout, and all else on stderr.")]
Require = Annotated[Gate | None, Option(help="Exit with 3 unless every candidate passes this gate.")]
By = Annotated[
    list[str] | None,
    Option(metavar="FEATURE", help="Group seeds by N, by N:10,20 (cut points) or by N@4 (ranges). At most twice."),
]
Where = Annotated[
    list[str] | None,
    Option(metavar="TEST", help="Only the seeds with 'N>=20', 'N=10..20' or 'kind=grid'. May be repeated."),
]
