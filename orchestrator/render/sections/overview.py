"""The heading of a report, and its main table: every policy against the baseline."""

from collections.abc import Iterator, Sequence

from pairsweep.orchestrator.render.document import Block, Column, Paragraph, Section, Table, left_out
from pairsweep.orchestrator.report.digits import amount, difference_digits, milliseconds, score_digits, share
from pairsweep.orchestrator.report.model import CandidateResult, PolicyResult, Report
from pairsweep.orchestrator.text import listing
from pairsweep.workers.spec.text import counted

_BAR = 7
_SCALES = {"absolute": "", "relative": "relative differences", "log": "log differences"}


def facts(report: Report) -> list[str]:
    """What was measured, in a few words each."""
    seeds = report.planned_seeds and counted(report.planned_seeds, f"{report.seed_set} seed")
    budgets = {policy.budget for policy in report.policies}
    aim = "maximising" if report.objective == "max" else "minimising"
    words = [
        f"{seeds} ({report.holdout})" if report.holdout else seeds,
        len(budgets) == 1 and report.policies[0].budget,
        "each played from both seats" if report.is_match else f"{aim} {report.metric}",
        report.normalised and "normalised",
        _SCALES[report.scale],
        report.failure_score is not None and f"a failure scores {report.failure_score:g}",
    ]
    return [word for word in words if word]


def confidence(report: Report) -> str:
    return f"{100 * (1 - report.alpha):g}%"


def ranked(report: Report, budget: str | None) -> list[CandidateResult]:
    """The comparisons under a budget. Of more than a few, those tied for the lead come first, then by rank.

    Yardsticks come last.
    """
    results = [result for result in report.comparisons if result.budget == budget]
    if len(results) <= 3:
        return results
    leaders = [name for board in report.leaderboards if board.budget == budget for name in board.tied + board.ranking]
    place = {name: index for index, name in enumerate(dict.fromkeys(leaders))}
    results.sort(key=lambda r: (place.get(r.candidate, len(place)), r.mean_diff is None, -(r.mean_diff or 0)))
    return sorted(results, key=lambda result: result.candidate in report.yardsticks)


def featured(report: Report, most: int) -> list[CandidateResult]:
    """The comparisons most worth a closer look: the leading ones, under the last budgets."""
    budgets = list({result.budget: None for result in report.comparisons})
    places = [(place, -k, r) for k, budget in enumerate(budgets) for place, r in enumerate(ranked(report, budget))]
    winners = {(board.winner, board.budget) for board in report.leaderboards}
    places = [(-1 if (r.candidate, r.budget) in winners else place, k, r) for place, k, r in places]
    places.sort(key=lambda entry: (entry[2].candidate in report.yardsticks, *entry[:2]))
    return [result for _, _, result in places[:most]]


def overview(report: Report, most: int | None) -> Section:
    budgets = list({policy.budget: None for policy in report.policies})
    tables = []
    hidden = 0
    for budget in budgets:
        rows = _rows(report, budget)
        tables.append(rows[:most] if most and len(rows) > most + 1 else rows)
        hidden += len(rows) - len(tables[-1])
    table = _table(report, [row for rows in tables for row in rows])
    if len(budgets) > 1:
        table = table.headed([(f"at {budget}", len(rows)) for budget, rows in zip(budgets, tables, strict=True)])
    blocks: list[Block] = [table, left_out(hidden)] if hidden else [table]
    remarks = [*_remarks(report), *_pairing(report), *_luck(report)]
    if remarks:
        blocks.append(Paragraph(" ".join(remarks), "quiet"))
    return Section("overview", "Results", blocks)


def _rows(report: Report, budget: str | None) -> list[tuple[PolicyResult, CandidateResult | None]]:
    policies = {policy.policy: policy for policy in report.policies if policy.budget == budget}
    results = {result.candidate: result for result in ranked(report, budget)}
    names = [name for name in policies if name not in results] + list(results)
    return [(policies[name], results.get(name)) for name in names]


def _remarks(report: Report) -> Iterator[str]:
    """How to read the table."""
    if not report.complete and report.comparisons:
        pairs = counted(max(result.n for result in report.comparisons), "pair")
        yield f"Means are provisional, over the first {pairs} in planned order."
    if report.family > 1 and any(result.interval for result in report.comparisons):
        yield f"Intervals hold together over {report.family:,} comparisons."
    if any(len(board.tied) > 1 for board in report.leaderboards):
        yield "The candidates marked ≈ cannot be separated from the best: their order means nothing."
    if any(result.statistic == "iqm" for result in report.comparisons):
        yield "Differences are in the IQM over training runs."
    if not report.is_match:
        yield from _other_seeds(report)


def _other_seeds(report: Report) -> Iterator[str]:
    """Say so if the means are not all over the same seeds."""
    one_sided = any(result.candidate_only_failed + result.baseline_only_failed for result in report.comparisons)
    failing = list({policy.policy: None for policy in report.policies if policy.failed})
    if report.failure_score is None and failing and (one_sided or len(failing) < len(report.policies)):
        yield f"The means are not over the same seeds: they leave out the failures of {listing(failing)}."
    elif any(result.missing_pairs for result in report.comparisons):
        yield "The means are not over the same seeds: each is over the policy's own."


def _pairing(report: Report) -> Iterator[str]:
    removed = [result.variance_removed for result in report.contenders if result.variance_removed is not None]
    if removed and not any(note.kind == "pairing" for note in report.notes):
        span = " to ".join(dict.fromkeys(share(round(max(0, end), 3)) for end in (min(removed), max(removed))))
        yield f"Pairing removed {span} of the variance."


def _luck(report: Report) -> Iterator[str]:
    removals = [result.luck for result in report.contenders if result.luck]
    if removals:
        yield "The means are real, and the differences have each step's luck taken out."
    if savings := [removal.saving for removal in removals if removal.saving]:
        span = " to ".join(dict.fromkeys(f"{end:,.1f}x" for end in (min(savings), max(savings))))
        yield f"With it left in, the same precision would take {span} the rollouts."


def _table(report: Report, rows: Sequence[tuple[PolicyResult, CandidateResult | None]]) -> Table:
    policies = [policy for policy, _ in rows]
    results = [result for _, result in rows]
    return Table.of(
        *_score_columns(report, policies),
        _lead_column(report, results),
        Column("", _bars(report, results), "bar", spare=4),
        *_verdict_columns(report, results),
        Column("success", [share(policy.success_rate) for policy in policies], spare=2),
        Column("p99 time", [milliseconds(policy.time.p99_ms) if policy.time else "" for policy in policies], spare=3),
        Column("forfeits" if report.is_match else "failed", [amount(policy.failed) for policy in policies]),
    )


def _score_columns(report: Report, policies: list[PolicyResult]) -> Iterator[Column]:
    digits = score_digits(report)
    tied = {(name, board.budget) for board in report.leaderboards if len(board.tied) > 1 for name in board.tied}
    yield Column("policy", [policy.policy for policy in policies], "text")
    yield Column("", ["≈" if (policy.policy, policy.budget) in tied else "" for policy in policies], "text")
    yield Column("score" if report.is_match else "mean", [digits(policy.mean) for policy in policies])
    if not report.comparisons:
        yield Column(confidence(report), [digits.span(policy.interval) for policy in policies])


def _lead_column(report: Report, results: list[CandidateResult | None]) -> Column:
    digits = difference_digits(report)
    leads = [digits(result.mean_diff) if result else "" for result in results]
    spans = [digits.span(result.interval) if result else "" for result in results]
    lead_width = max(map(len, leads))
    span_width = max(map(len, spans))
    header = f"vs {report.baseline if len(report.baseline) <= 14 else 'baseline'}"
    if report.is_match:
        header = f"Elo {header}"
    if span_width:
        header += f" ({confidence(report)})"
    if not report.complete:
        header += " (provisional)"
    cells = [f"{lead:>{lead_width}} {span:>{span_width}}".rstrip() for lead, span in zip(leads, spans, strict=True)]
    return Column(header, cells)


def _verdict_columns(report: Report, results: list[CandidateResult | None]) -> Iterator[Column]:
    if len(report.comparisons) > 1 and not report.withheld:
        yield Column("verdict", [result.verdict if result else "" for result in results], "verdict")
    if report.complete:
        yield Column("win/draw/loss" if report.is_match else "win/tie/loss", list(map(_tally, results)), spare=1)


def _tally(result: CandidateResult | None) -> str:
    if result and result.match:
        return f"{result.match.wins}/{result.match.draws}/{result.match.losses}"
    return f"{result.wins}/{result.ties}/{result.losses}" if result and result.paired and result.n else ""


def _bars(report: Report, results: Sequence[CandidateResult | None]) -> list[str]:
    """Each interval against zero, on one axis for the whole report."""
    ends = [0.0, *(end for result in report.comparisons for end in result.interval or ())]
    low = min(ends)
    high = max(ends)

    def bar(result: CandidateResult | None) -> str:
        if not result or not result.interval or result.mean_diff is None or not 0 < high - low < float("inf"):
            return ""
        zero, start, stop, mean = (
            round((value - low) / (high - low) * (_BAR - 1)) for value in (0, *result.interval, result.mean_diff)
        )
        cells = ["─" if start <= cell <= stop else " " for cell in range(_BAR)]
        cells[zero] = "┼" if result.interval[0] <= 0 <= result.interval[1] else "│"
        cells[max(0, min(mean, _BAR - 1))] = "●"
        return "".join(cells)

    return [bar(result) for result in results]
