"""`analyze`, for scores in files or in memory."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from pairsweep.orchestrator.actions.analyze import import_scores
from pairsweep.orchestrator.api.results import Findings
from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.report.build import build_report
from pairsweep.orchestrator.report.model import Report, ReportOptions
from pairsweep.orchestrator.scores.imported.files import Input, parse_input
from pairsweep.orchestrator.scores.imported.roles import Decimal, Hints
from pairsweep.orchestrator.scores.model import Scores
from pairsweep.stats.scores import Objective, Scale, Statistic


class Analysis(Findings):
    """The report of scores made elsewhere. `report` has the fields of `pairsweep analyze --json`."""

    def __init__(self, scores: Scores, resamples: int | None, paper_bootstrap: bool) -> None:
        self._scores = scores
        self._options = resamples, paper_bootstrap
        self.report = build_report(scores, ReportOptions(*self._options))

    def _with_plots(self) -> Report:
        return build_report(self._scores, ReportOptions(*self._options, plots=True))


def analyze(
    *scores: Any,
    baseline: str | None = None,
    objective: Objective | None = None,
    margin: float | None = None,
    failure_score: float | None = None,
    scale: Scale | None = None,
    alpha: float | None = None,
    aggregate: Statistic | None = None,
    reference: str | os.PathLike[str] | None = None,
    columns: Mapping[str, str] | None = None,
    ignore: Sequence[str] = (),
    policies: Sequence[str] = (),
    groups: Mapping[str, str] | None = None,
    tasks: Sequence[str] = (),
    seed_is: Literal["evaluation", "run"] | None = None,
    paired: bool = False,
    last: int | None = None,
    decimal: Decimal | None = None,
    resamples: int | None = None,
    paper_bootstrap: bool = False,
) -> Analysis:
    """Report scores that were made elsewhere. The keywords are the options of `pairsweep analyze`.

    Each of `scores` is a path or pattern, a table (pandas, Arrow, a dict of columns or a list of rows), or a dict from
    each policy's name to its paths, its tables or its runs x tasks array. `tasks` names the columns of such arrays.
    """
    hints = Hints(
        columns=columns or {},
        ignore=_names(ignore),
        policies=_names(policies),
        groups=groups or {},
        tasks=_names(tasks),
        baseline=baseline,
        seed_is=seed_is,
        paired=paired,
        last=last,
        decimal=decimal,
    )
    rules = {
        "objective": objective,
        "margin": margin,
        "failure_score": failure_score,
        "scale": scale,
        "alpha": alpha,
        "aggregate": aggregate,
    }
    inputs = [one for given in scores for one in _inputs(given, hints)]
    _check_widths(inputs)
    if resamples is not None and not 100 <= resamples <= 1_000_000:
        raise BadInput(f"resamples must be from 100 to 1,000,000, not {resamples}.")
    source = import_scores(inputs, rules, hints, Path(reference) if reference else None)
    return Analysis(source, resamples, paper_bootstrap)


def _check_widths(inputs: Sequence[Input]) -> None:
    """Refuse runs x tasks arrays of different widths, since only its position says which task a column is."""
    widths = {}
    for one in inputs:
        is_array = isinstance(one.source, list | tuple) or getattr(one.source, "ndim", 0) == 2
        if is_array and not hasattr(one.source, "columns") and len(one.source):
            first = one.source[0]
            if hasattr(first, "__len__") and not isinstance(first, Mapping):
                widths[len(first)] = one.name or "another"
    if len(widths) > 1:
        found = ", ".join(f"{name} has {width}" for width, name in widths.items())
        raise BadInput(f"arrays are training runs x tasks, and need the same tasks: {found}.")


def _names(given: Sequence[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(map(str, given))


def _inputs(given: Any, hints: Hints) -> list[Input]:
    if isinstance(given, Mapping) and _is_by_policy(given, hints):
        return [Input(source, str(name)) for name, own in given.items() for source in _sources(own)]
    return [parse_input(source) if isinstance(source, str) else Input(source) for source in _sources(given)]


def _is_by_policy(given: Mapping[Any, Any], hints: Hints) -> bool:
    """Whether a dict holds a path, table or array for each policy, and not a column under each header."""
    if not given or hints.names_a_role(map(str, given)):
        return False
    return all(_is_whole(_sources(own)[0]) or _has_rows(own) for own in given.values())


def _sources(given: Any) -> list[Any]:
    """The items of a list of paths or tables. Anything else is one source."""
    if isinstance(given, list | tuple) and given and all(map(_is_whole, given)):
        return list(given)
    return [given]


def _is_whole(given: Any) -> bool:
    return isinstance(given, str | os.PathLike) or hasattr(given, "columns") or getattr(given, "ndim", 0) > 1


def _has_rows(given: Any) -> bool:
    if isinstance(given, list | tuple) and given:
        return hasattr(given[0], "__len__")
    return isinstance(given, Mapping)
