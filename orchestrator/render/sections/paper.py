"""What a paper takes from a report: tasks by methods, the aggregates, the comparisons, and the method in words."""

from collections.abc import Callable, Sequence

from pairsweep.orchestrator.render.document import Column, Paragraph, Section, Table
from pairsweep.orchestrator.render.sections.method import method
from pairsweep.orchestrator.render.sections.overview import confidence
from pairsweep.orchestrator.report.digits import Digits, at, difference_digits
from pairsweep.orchestrator.report.model import PolicyResult, ProblemScore, Report
from pairsweep.orchestrator.report.tasks import task_scores
from pairsweep.stats.describe import Estimate

AGGREGATES = {"iqm": "IQM", "mean": "mean", "median": "median", "optimality_gap": "optimality gap"}
# The characters that fit the width of a page.
_WIDTH = 80


def paper_sections(report: Report) -> list[Section]:
    """A section is a caption and then its tables, except for the method."""
    found = [*task_sections(report), _aggregates(report), _comparisons(report), method_section(report)]
    return [section for section in found if section]


def method_section(report: Report) -> Section:
    return Section("method", "Method", [Paragraph(method(report))])


def task_sections(report: Report) -> list[Section]:
    means = mean_tables(report, report.policies)
    sections = [Section("means", "Means by task", [Paragraph(means_caption(report)), *means])]
    if any(score.training_runs > 1 for policy in report.policies for score in task_scores(policy)):
        caption = (
            f"Median (lowest to highest) of the training runs' mean {report.metric}. "
            f"A single figure is one policy's mean.{_footnote(report)}"
        )
        tables = _tables(report, report.policies, _median_cell)
        sections.insert(0, Section("medians", "Training runs by task", [Paragraph(caption), *tables]))
    return sections


def means_caption(report: Report) -> str:
    return f"Mean {report.metric}, with a {confidence(report)} interval for each mean by itself.{_footnote(report)}"


def mean_tables(report: Report, policies: Sequence[PolicyResult]) -> list[Table]:
    return _tables(report, policies, _mean_cell)


def _footnote(report: Report) -> str:
    if not any(policy.failed for policy in report.policies):
        return ""
    treatment = "are left out" if report.failure_score is None else f"score {report.failure_score:g}"
    return f" A star marks failed rollouts, which {treatment}."


def _mean_cell(score: ProblemScore, digits: Digits) -> str:
    return f"{digits(score.mean)} {digits.span(score.interval)}".strip()


def _median_cell(score: ProblemScore, digits: Digits) -> str:
    if score.training_runs < 2 or not score.range:
        return digits(score.mean)
    return f"{digits(score.median)} ({' to '.join(map(digits, score.range))})"


def _tables(
    report: Report, policies: Sequence[PolicyResult], cell: Callable[[ProblemScore, Digits], str]
) -> list[Table]:
    """A row for each task and a column for each policy. Tasks have scales of their own, so a row has one precision."""
    scores = [{score.problem: score for score in task_scores(policy)} for policy in policies]
    digits = _digits_by_task(policies)
    tasks = list(digits)

    def text(score: ProblemScore | None) -> str:
        if not score:
            return "none"
        return (cell(score, digits[score.problem]) or "none") + ("*" if score.failed else "")

    names = Column("shift" if report.shifts else "task", [task or "" for task in tasks], "text")
    columns = [
        Column(at(policy.policy, policy.budget, report), [text(own.get(task)) for task in tasks])
        for policy, own in zip(policies, scores, strict=True)
    ]
    if tasks == [None]:
        methods = Column("method", [column.header for column in columns], "text")
        return [Table.of(methods, Column(report.metric, [column.cells[0] for column in columns]))]
    return _split(names, columns)


def _split(names: Column, columns: list[Column]) -> list[Table]:
    """As many tables as it takes to fit a page. Each begins with `names`."""
    groups = [[names, columns[0]]]
    for column in columns[1:]:
        if sum(map(_width, [*groups[-1], column])) > _WIDTH:
            groups.append([names])
        groups[-1].append(column)
    return list(map(Table, groups))


def _width(column: Column) -> int:
    return 2 + max(map(len, [column.header, *column.cells]))


def _digits_by_task(policies: Sequence[PolicyResult]) -> dict[str | None, Digits]:
    by_task: dict[str | None, list[ProblemScore]] = {}
    for policy in policies:
        for score in task_scores(policy):
            by_task.setdefault(score.problem, []).append(score)
    return {task: _precision(scores) for task, scores in by_task.items()}


def _precision(scores: list[ProblemScore]) -> Digits:
    widths = [score.interval[1] - score.interval[0] for score in scores if score.interval]
    return Digits.fit([score.mean for score in scores], [max(widths, default=None)])


def _aggregates(report: Report) -> Section | None:
    if not (policies := [policy for policy in report.policies if policy.aggregates]):
        return None
    found = [policy.aggregates or {} for policy in policies]
    digits = Digits.fit([estimate.value for own in found for estimate in own.values()])
    names = Column("method", [at(policy.policy, policy.budget, report) for policy in policies], "text")
    columns = [Column(name, [digits.estimate(own.get(key)) for own in found]) for key, name in AGGREGATES.items()]
    caption = f"Aggregates of the {report.score_name} over all tasks, with {confidence(report)} intervals."
    tables = _split(names, list(Table.of(*columns).columns))
    return Section("aggregates", "Aggregates", [Paragraph(caption + _failures(report)), *tables])


def _failures(report: Report) -> str:
    left_out = report.failure_score is None and any(policy.failed for policy in report.policies)
    return " Failed rollouts are left out." if left_out else ""


def _comparisons(report: Report) -> Section | None:
    if not (results := report.comparisons):
        return None
    digits = difference_digits(report)
    leads = [None if result.mean_diff is None else Estimate(result.mean_diff, result.interval) for result in results]
    table = Table.of(
        Column("method", [at(result.candidate, result.budget, report) for result in results], "text"),
        Column("difference", [digits.estimate(lead) for lead in leads]),
        Column("P(improvement)", [Digits(2).estimate(result.probability_of_improvement) for result in results]),
        Column("verdict", [result.verdict for result in results], "verdict"),
    )
    caption = (
        f"Each method against {report.baseline}, with {confidence(report)} intervals. "
        "A positive difference favours the method."
    )
    return Section("comparisons", "Comparisons", [Paragraph(caption), table])
