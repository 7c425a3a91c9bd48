from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pairsweep.orchestrator.cli import options as o
from pairsweep.orchestrator.cli import report as r

Objective = StrEnum("Objective", ["max", "min"])
Scale = StrEnum("Scale", ["absolute", "relative", "log"])
SeedIs = StrEnum("SeedIs", ["evaluation", "run"])
Decimal = StrEnum("Decimal", ["point", "comma"])
_READING = "Reading the files"


def analyze(
    files: Annotated[
        list[str],
        Argument(metavar="[NAME=]FILE...", help="CSV, TSV, JSON, JSON lines, Parquet, .npz or .res files."),
    ],
    baseline: Annotated[
        str | None, Option(metavar="NAME", help='Default: the policy named "baseline", or else the first.')
    ] = None,
    objective: Annotated[Objective | None, Option(case_sensitive=False, help="Default: max.")] = None,
    margin: Annotated[float | None, Option(help="The smallest difference that matters.")] = None,
    failure_score: Annotated[float | None, Option(help="What a failed rollout scores.")] = None,
    scale: Annotated[Scale | None, Option(case_sensitive=False, help="Of the differences. Default: absolute.")] = None,
    alpha: Annotated[float | None, Option(help="The chance that an interval misses. Default: 0.05.")] = None,
    reference: Annotated[
        Path | None, Option(metavar="FILE", help="Each task's two scores that normalise to 0 and 1.")
    ] = None,
    column: Annotated[
        list[str] | None,
        Option(
            metavar="ROLE=HEADER",
            help="The column that is the policy, score, seed, run, task, checkpoint, budget or status.",
            rich_help_panel=_READING,
        ),
    ] = None,
    ignore: Annotated[
        list[str] | None, Option(metavar="HEADER", help="A column to leave out.", rich_help_panel=_READING)
    ] = None,
    seed_is: Annotated[
        SeedIs | None,
        Option(help='Whether "seed" is the evaluation seed or the training run.', rich_help_panel=_READING),
    ] = None,
    paired: Annotated[
        bool, Option("--paired", help="Each row of a wide table is one case.", rich_help_panel=_READING)
    ] = False,
    decimal: Annotated[
        Decimal | None, Option(help="The decimal mark, where 1,234 could be either.", rich_help_panel=_READING)
    ] = None,
    json: o.Json = False,
    markdown: r.Markdown = False,
    html: r.Html = None,
    detail: r.Detail = False,
    require: o.Require = None,
    resamples: r.Resamples = None,
    paper_bootstrap: r.PaperBootstrap = False,
) -> None:
    """Report scores that were made elsewhere."""
    from pairsweep.orchestrator.report.build import build_report
    from pairsweep.orchestrator.report.model import ReportOptions
    from pairsweep.orchestrator.scores.imported.from_files import read_files
    from pairsweep.orchestrator.scores.imported.roles import Hints, parse_columns

    r.check_formats(json, markdown, html)
    rules = {"margin": margin, "failure_score": failure_score, "alpha": alpha}
    words = {"objective": objective and objective.value, "scale": scale and scale.value}
    choices = {"seed_is": seed_is and seed_is.value, "decimal": decimal and decimal.value}
    hints = Hints(parse_columns(column or ()), ignore or (), paired=paired, **choices)  # type: ignore[arg-type]
    source = read_files(files, baseline, rules | words, hints, reference)
    r.refuse_hopeless_gate(require, source.rules.margin, len({series.policy for series in source.series}), "--margin")
    built = build_report(source, ReportOptions(resamples, paper_bootstrap, plots=html is not None))
    r.show_report(built, json=json, markdown=markdown, html=html, detail=detail, require=require)
