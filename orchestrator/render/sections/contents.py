"""A report as the sections that every format shows, in reading order."""

from collections.abc import Iterator

from pairsweep.orchestrator.render.document import Block, Column, Paragraph, Section, Table, Verbatim, shortened
from pairsweep.orchestrator.render.sections import details, studies
from pairsweep.orchestrator.render.sections.matches import match_sections
from pairsweep.orchestrator.render.sections.overview import confidence, featured, overview
from pairsweep.orchestrator.report.digits import Digits, amount, at, difference_digits, score_digits, share
from pairsweep.orchestrator.report.model import Case, Report
from pairsweep.orchestrator.scores.facts import Cause
from pairsweep.orchestrator.text import listing
from pairsweep.workers.spec.text import counted

_ROWS = 12
_CAUSES = 3
_MOST_CAUSES = 200
_TRACEBACK_LINES = 10
_REASON_LENGTH = 300


def sections(report: Report, *, detail: bool) -> list[Section]:
    """Without `detail`, only what bears on the decision, and the first rows of long tables."""
    most = None if detail else _ROWS
    stress = report.seed_set == "stress"
    found = [
        _failure_rates(report, most) if stress else None,
        _cases(report, None if detail else 4 * _ROWS),
        overview(report, most),
        *(match_sections(report, most) if report.is_match else ()),
        *studies.study_sections(report, most),
        *(details.detail_sections(report) if detail else ()),
        _failure_rates(report, most) if detail and not stress else None,
        _worst_seeds(report, detail),
        _failures(report, detail),
        details.environment(report) if detail else None,
        Section("notes", "Notes", list(_notes(report))),
    ]
    return [section for section in found if section and section.blocks]


def _failure_rates(report: Report, most: int | None) -> Section:
    policies = report.policies if most is None else sorted(report.policies, key=lambda policy: -policy.failed)
    statuses = sorted({status for policy in policies for status in policy.statuses} - {"ok", "failed"})
    table = Table.of(
        *details.policy_columns(report, policies),
        Column("failed", [f"{policy.failed:,} of {policy.n:,}" for policy in policies]),
        Column("rate", [share(policy.failed / policy.n) if policy.n else "" for policy in policies]),
        Column(f"at most ({confidence(report)})", [share(policy.failure_rate_bound) for policy in policies]),
        *(Column(name, [amount(policy.statuses.get(name, 0)) for policy in policies], spare=1) for name in statuses),
    )
    return Section("failure_rates", "Failure rates", shortened(table, most))


def _case_table(report: Report, cases: list[Case]) -> Table:
    score = score_digits(report)
    alone = not report.comparisons
    difference = Digits.fit([case.difference for case in cases], signed=True, percent=report.scale == "relative")
    names = [at(case.policy, case.budget, report) for case in cases]
    one = len(set(names)) == 1

    def outcome(status: str, value: float | None) -> str:
        return score(value) if status == "ok" else status

    return Table.of(
        None if one else Column("policy", names, "text"),
        Column("problem", [case.problem or "" for case in cases], "text"),
        Column("seed", [str(case.seed) for case in cases]),
        None if alone else Column(report.baseline, [outcome(c.baseline_status, c.baseline_score) for c in cases]),
        Column(names[0] if one else report.metric, [outcome(case.status, case.score) for case in cases]),
        None if alone or report.is_match else Column("difference", [difference(case.difference) for case in cases]),
    )


def _cases(report: Report, most: int | None) -> Section | None:
    if not report.cases:
        return None
    return Section("cases", "Case by case", shortened(_case_table(report, report.cases), most))


def _worst_seeds(report: Report, detail: bool) -> Section | None:
    if not report.complete:
        return None
    blocks: list[Block] = []
    for result in featured(report, 10 if detail else 1 if report.family > 2 else 2):
        if result.candidate in report.yardsticks or not (cases := result.worst_seeds[: None if detail else 3]):
            continue
        name = at(result.candidate, result.budget, report)
        if detail:
            blocks.append(_case_table(report, cases))
        else:
            seeds = [f"{c.seed}{f' on {c.problem}' if c.problem else ''} ({_loss(report, c)})" for c in cases]
            blocks.append(Paragraph(f"Worst seeds for {name}: {', '.join(seeds)}"))
        if replays := [case.replay for case in cases if case.replay]:
            blocks.append(Verbatim("\n".join(replays)))
    return Section("worst_seeds", "Worst seeds" if detail else "", blocks)


def _loss(report: Report, case: Case) -> str:
    if report.is_match:
        return f"{2 * (case.score or 0):.2g} of 2"
    return difference_digits(report)(case.difference)


def _failures(report: Report, detail: bool) -> Section:
    blocks: list[Block] = []
    verb = "forfeited" if report.is_match else "failed"
    shown = report.failures[: _MOST_CAUSES if detail else _CAUSES]
    for index, cause in enumerate(shown):
        blocks += _cause(cause, verb, detail=detail, with_traceback=detail or not index)
    if rest := report.failures[len(shown) :]:
        more = f"{counted(sum(c.count for c in rest), 'more failure')} of {counted(len(rest), 'cause')}"
        blocks.append(Paragraph(f"{more}: {'--json' if detail else '--detail'} shows them.", "quiet"))
    return Section("failures", "Failures", blocks)


def _cause(cause: Cause, verb: str, *, detail: bool, with_traceback: bool) -> Iterator[Block]:
    text = f"{cause.policy} {verb} {counted(cause.count, 'time')}"
    if cause.seed is not None:
        text += f", first on seed {cause.seed}" if cause.count > 1 else f" on seed {cause.seed}"
    text += f" ({cause.status}):"
    reason = cause.reason
    lines = cause.traceback.rstrip().split("\n") if cause.traceback and with_traceback else []
    if not detail:
        if len(reason) >= _REASON_LENGTH:
            reason = f"{reason[:_REASON_LENGTH]}…"
        if len(lines) > _TRACEBACK_LINES:
            lines = ["…", *lines[-_TRACEBACK_LINES:]]
        lines = [line[:200] for line in lines]
    yield Paragraph(text if reason in lines else f"{text} {reason}")
    if lines:
        yield Verbatim("\n".join(lines), "text")
    if cause.replay:
        yield Verbatim(cause.replay)


def _notes(report: Report) -> Iterator[Block]:
    if len(report.comparisons) > 1 and not report.withheld:
        # The verdicts that the interval alone does not explain.
        reasons: dict[str, list[str]] = {}
        for result in report.comparisons:
            if result.verdict == "withheld" or result.by_failures or result.identical:
                reasons.setdefault(result.reason, []).append(at(result.candidate, result.budget, report))
        for reason, names in list(reasons.items())[:_CAUSES]:
            yield Paragraph(f"{listing(names)}: {reason}", "note")
    for note in report.notes:
        yield Paragraph(note.text, "note")
        if note.command:
            yield Verbatim(note.command)
