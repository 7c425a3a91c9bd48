"""Files of scores as the source of a report."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.scores.facts import Note
from pairsweep.orchestrator.scores.imported.files import File
from pairsweep.orchestrator.scores.imported.formats import read_sheet
from pairsweep.orchestrator.scores.imported.groups import with_environments, with_groups
from pairsweep.orchestrator.scores.imported.long_form import Exported, LongForm, join
from pairsweep.orchestrator.scores.imported.matches import check_match_options
from pairsweep.orchestrator.scores.imported.readers.contests import HIGHER_IS_BETTER
from pairsweep.orchestrator.scores.imported.reference import read_references
from pairsweep.orchestrator.scores.imported.roles import Hints
from pairsweep.orchestrator.scores.imported.series import split_series
from pairsweep.orchestrator.scores.imported.sheet import quoted, tidy
from pairsweep.orchestrator.scores.imported.tables import long_form
from pairsweep.orchestrator.scores.model import Scores, Series
from pairsweep.orchestrator.sweep.units import parse_budget
from pairsweep.orchestrator.text import listing
from pairsweep.stats.scores import Rules
from pairsweep.workers.spec.job import Budget
from pairsweep.workers.spec.text import suggestion


def read_files(
    files: Sequence[File],
    rules: Mapping[str, Any] | None = None,
    hints: Hints | None = None,
    reference: Path | None = None,
) -> Scores:
    """Read files of scores. `rules` has the fields of `Rules` that the user gave; an export brings the others."""
    hints = hints or Hints()
    given = {name: value for name, value in (rules or {}).items() if value is not None}
    _rules(Rules(), given)
    form = _read_together(files, hints)
    run = _exported(form, given)
    baseline = _baseline(form, hints.baseline, run)
    if run and run.rules.match:
        check_match_options(run, baseline, given, hints)
    series = split_series(form, baseline)
    scores = Scores(
        series,
        baseline,
        _rules(run.rules if run else Rules(), given),
        title=listing([str(file.path) for file in files]),
        metric=hints.columns.get("score") or form.metric or (run.metric if run else "score"),
        references=_references(reference, series, run, hints),
        budgets=_budgets(series),
        notes=[*_notes(form, given), *_duplicate_notes(series), *_pairing_notes(series, baseline)],
    )
    return _with_run_facts(scores, form, len(files))


def _read_together(files: Sequence[File], hints: Hints) -> LongForm:
    if hints.paired and len(files) > 1:
        raise BadInput("--paired pairs the cells of a row, in one file. To pair several files, give them seed columns.")
    form = join([long_form(read_sheet(file, hints), file, hints) for file in files])
    if hints.last and not any(note.kind == "last" for note in form.notes):
        raise BadInput("--last is for the episodes of a monitor.csv. Other curves are judged at their last step.")
    return with_groups(with_environments(form), hints.groups)


def _references(
    file: Path | None, series: Sequence[Series], run: Exported | None, hints: Hints
) -> dict[str | None, tuple[float, float]]:
    references = run.references if run else {}
    if file:
        references = read_references(file, {one.problem: None for one in series if one.problem}, hints.decimal)
    return {task: references[task] for task in references}


def _budgets(series: Sequence[Series]) -> list[Budget]:
    """The budgets that are spelled as a sweep file's are, and so have an order."""
    budgets = []
    for text in {one.budget: None for one in series if one.budget}:
        with suppress(ValueError):
            budgets.append(parse_budget(text, 0))
    return budgets


def _with_run_facts(scores: Scores, form: LongForm, files: int) -> Scores:
    """Add what exports say of their runs. A planned n is known only if every file is one."""
    exports = [export for export in form.exports if export]
    seed_sets = form.labels["seed_set"].names[1:] if "seed_set" in form.labels else []
    if "adversarial" in seed_sets:
        seed_sets = ["adversarial"]
    return replace(
        scores,
        withheld=next((export.withheld for export in exports if export.withheld), None),
        planned=sum(export.planned for export in exports) if len(exports) == files else None,
        seed_set=seed_sets[0] if len(seed_sets) == 1 else None,
    )


def _rules(rules: Rules, given: Mapping[str, Any]) -> Rules:
    try:
        return replace(rules, **given)
    except ValueError as error:
        raise BadInput(f"--{str(error).replace('_', '-')}.") from None


def _exported(form: LongForm, given: Mapping[str, Any]) -> Exported | None:
    runs = [export for export in form.exports if export]
    if form.exports and not runs and "objective" not in given:
        problem = 'this export lacks the "pairsweep" cell that holds its run\'s rules'
        raise BadInput(f"{problem}. Add --objective max or min, and the sweep's --baseline and other rules.")
    for name in ("objective", "scale", "margin", "failure_score", "alpha", "aggregate"):
        if name not in given and len({getattr(run.rules, name) for run in runs}) > 1:
            raise BadInput(f"the exported runs differ in their {name}. Choose with --{name.replace('_', '-')}.")
    return runs[0] if runs else None


def _baseline(form: LongForm, asked: str | None, run: Exported | None) -> str:
    names = form.labels["policy"].names[1:]
    if asked is None:
        return next((name for name in (run and run.baseline, "baseline") if name and name in names), names[0])
    for name in (asked, tidy(asked)):
        if name in names:
            return name
    raise BadInput(f"--baseline: there is no policy {quoted(asked)}. {suggestion(asked, names)}")


def _notes(form: LongForm, given: Mapping[str, Any]) -> Iterator[Note]:
    yield from (note for note in form.notes if note != HIGHER_IS_BETTER or "objective" not in given)
    if form.unused:
        text = f"Columns not used: {listing(list(form.unused), 8)}."
        yield Note("unused_columns", f"{text} If one is the task, run or seed, say so with --column ROLE=HEADER.")
    if form.percent:
        yield Note("percent", "Scores are in percentage points: 50% counts as 50.")
    if "seed" in form.labels:
        yield Note("named_seeds", "The seeds are names, so the report numbers them from 1 in order of appearance.")
    if "remainder" in form.numbers and form.numbers["remainder"].any():
        text = "Some integer scores are beyond 2^53. Paired absolute differences are exact; every other figure is of "
        yield Note("large_integers", text + "rounded scores, which can tie. Subtract a common offset to avoid that.")


def _duplicate_notes(series: Sequence[Series]) -> Iterator[Note]:
    sizes = [len(one.scores) for one in series if one.training_run and one.seeds is None]
    if sizes and min(sizes) == 1 < max(sizes):
        one = next(one for one in series if one.training_run and one.seeds is None and len(one.scores) > 1)
        text = (
            f"Some training runs have one row, but {one.policy}'s {quoted(one.training_run)} has {len(one.scores):,}."
        )
        yield Note("duplicates", f"{text} They count as its episodes; if they are duplicates, remove them.")


def _pairing_notes(series: Sequence[Series], baseline: str) -> Iterator[Note]:
    baselines = {(one.problem, one.budget): one for one in series if one.policy == baseline}
    candidates = [one for one in series if one.policy != baseline]
    apart = {one.policy: None for one in candidates if _is_apart(one, baselines.get((one.problem, one.budget)))}
    if apart and not any(one.training_run for one in series):
        yield Note("unpaired", f"No seed is shared with {baseline}, so these are not paired: {listing(list(apart))}.")
    budgets = {budget for _, budget in baselines}
    if lacking := {str(one.budget): None for one in series if one.budget not in budgets}:
        yield Note("missing_budgets", f"{baseline} has no scores at {listing(list(lacking))} to compare with.")


def _is_apart(one: Series, baseline: Series | None) -> bool:
    """Whether a series has seeds, and shares none with the baseline."""
    if one.seeds is None or baseline is None:
        return False
    if baseline.seeds is None:
        return True
    return one.seeds[0] != baseline.seeds[0] and not np.isin(one.seeds, baseline.seeds).any()
