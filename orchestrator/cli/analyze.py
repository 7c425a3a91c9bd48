from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from pairsweep.orchestrator.cli import options as o
from pairsweep.orchestrator.cli import report as r
from pairsweep.orchestrator.errors import BadInput

Objective = StrEnum("Objective", ["max", "min"])
Scale = StrEnum("Scale", ["absolute", "relative", "log"])
Aggregate = StrEnum("Aggregate", ["mean", "iqm"])
SeedIs = StrEnum("SeedIs", ["evaluation", "run"])
Decimal = StrEnum("Decimal", ["point", "comma"])
_READING = "Reading the files"


def analyze(
    files: Annotated[
        list[str],
        Argument(metavar="[NAME=]FILE...", help="Tables, training logs, contest results, or the folders of runs."),
    ],
    baseline: Annotated[
        str | None, Option(metavar="NAME", help='Default: "baseline", a column such as "old", or else the first.')
    ] = None,
    objective: Annotated[Objective | None, Option(case_sensitive=False, help="Default: max.")] = None,
    margin: Annotated[float | None, Option(help="The smallest difference that matters.")] = None,
    failure_score: Annotated[float | None, Option(help="What a failed rollout scores.")] = None,
    scale: Annotated[Scale | None, Option(case_sensitive=False, help="Of the differences. Default: absolute.")] = None,
    alpha: Annotated[float | None, Option(help="The chance that an interval misses. Default: 0.05.")] = None,
    aggregate: Annotated[
        Aggregate | None, Option(case_sensitive=False, help="What the verdict is on. Default: mean.")
    ] = None,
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
    policy: Annotated[
        list[str] | None,
        Option(metavar="HEADER", help="A column of a wide table that is a policy.", rich_help_panel=_READING),
    ] = None,
    group: Annotated[
        list[str] | None,
        Option(metavar="NAME=PATTERN", help="Policies that are the training runs of one.", rich_help_panel=_READING),
    ] = None,
    last: Annotated[
        int | None,
        Option(metavar="N", help="Count only the last N episodes of a monitor.csv.", rich_help_panel=_READING),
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
    latex: r.Latex = False,
    html: r.Html = None,
    figures: r.Figures = None,
    detail: r.Detail = False,
    require: o.Require = None,
    resamples: r.Resamples = None,
    paper_bootstrap: r.PaperBootstrap = False,
) -> None:
    """Report scores that were made elsewhere."""
    from pairsweep.orchestrator.actions.analyze import import_scores
    from pairsweep.orchestrator.report.build import build_report
    from pairsweep.orchestrator.report.model import ReportOptions
    from pairsweep.orchestrator.scores.imported.files import parse_input
    from pairsweep.orchestrator.scores.imported.roles import Hints

    r.check_formats(json, markdown, html, latex, figures)
    rules = {
        "objective": _word(objective),
        "margin": margin,
        "failure_score": failure_score,
        "scale": _word(scale),
        "alpha": alpha,
        "aggregate": _word(aggregate),
    }
    columns = _pairs(column, "--column", "ROLE=HEADER, such as score=return")
    hints = Hints(
        columns={role.lower(): header for role, header in columns.items()},
        ignore=ignore or (),
        policies=policy or (),
        groups=_pairs(group, "--group", "NAME=PATTERN, such as 'ppo=ppo_*'"),
        baseline=baseline,
        seed_is=_word(seed_is),
        paired=paired,
        last=last,
        decimal=_word(decimal),
    )
    source = import_scores(list(map(parse_input, files)), rules, hints, reference)
    r.refuse_hopeless_gate(require, source.rules.margin, len({series.policy for series in source.series}), "--margin")
    built = build_report(source, ReportOptions(resamples, paper_bootstrap, plots=html is not None))
    r.show_report(
        built, json=json, markdown=markdown, latex=latex, html=html, figures=figures, detail=detail, require=require
    )


def _word(choice: StrEnum | None) -> Any:
    return choice and choice.value


def _pairs(words: list[str] | None, flag: str, expected: str) -> dict[str, str]:
    pairs = {}
    for word in words or ():
        key, _, value = map(str.strip, word.partition("="))
        if not (key and value):
            raise BadInput(f"{flag} {word}: expected {expected}.")
        if key in pairs:
            raise BadInput(f"{flag} {key} is given twice.")
        pairs[key] = value
    return pairs
