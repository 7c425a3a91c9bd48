"""The sections that only some sweeps have: budgets, the ladder, training runs, problems, groups and gaps."""

import math
from collections.abc import Iterator

from pairsweep.orchestrator.render.document import Block, Column, Paragraph, Section, Table, shortened
from pairsweep.orchestrator.render.sections.details import policy_columns
from pairsweep.orchestrator.render.sections.overview import confidence, featured
from pairsweep.orchestrator.render.sections.paper import AGGREGATES, mean_tables, means_caption
from pairsweep.orchestrator.report.digits import (
    Digits,
    amount,
    at,
    difference_digits,
    elo_digits,
    milliseconds,
    score_digits,
    share,
)
from pairsweep.orchestrator.report.model import Gap, Report, TrainingRun
from pairsweep.stats.describe import Estimate
from pairsweep.stats.describe import gap as gap_between
from pairsweep.stats.elo import in_elo

_BUYS = {
    "better": "yes",
    "worse": "no, it loses",
    "inconclusive": "not shown",
    "equivalent": "not enough to matter",
    "identical": "no, the same scores",
    "withheld": "withheld",
}


def study_sections(report: Report, most: int | None) -> list[Section]:
    return [
        Section("budgets", "Budgets", list(_budgets(report, most))),
        Section("ladder", "From random to oracle", list(_ladder(report, most))),
        Section(
            "problems",
            "Over all problems",
            [*_aggregates(report, most), *_improvement(report, most), *_by_problem(report, most)],
        ),
        Section("shifts", "Shifts", list(_shifts(report, most))),
        Section("training", "Training runs", list(_training(report, most))),
        Section("groups", f"By {report.by} (exploratory)", list(_groups(report, most))),
        Section("gaps", "Across seed sets", list(_gaps(report))),
    ]


def _budgets(report: Report, most: int | None) -> Iterator[Block]:
    if len({policy.budget for policy in report.policies}) < 2:
        return
    order = {name: index for index, name in enumerate({policy.policy: None for policy in report.policies})}
    policies = sorted(report.policies, key=lambda policy: order[policy.policy])
    table = Table.of(
        *policy_columns(report, policies),
        Column("mean", [score_digits(report)(policy.mean) for policy in policies]),
        Column("sims", [amount(policy.simulations) for policy in policies]),
        Column("sims/s", [amount(policy.simulations_per_second) for policy in policies]),
        Column("p99 time", [milliseconds(policy.time.p99_ms) if policy.time else "" for policy in policies]),
        Column("timeouts", [share(p.statuses.get("timeout", 0) / p.n) if p.n else "" for p in policies]),
    )
    yield from shortened(table, most)
    yield from _budget_steps(report, most)


def _budget_steps(report: Report, most: int | None) -> Iterator[Block]:
    # A policy that ignores its budget has nothing to show here.
    responsive = {step.policy for step in report.budget_steps if step.verdict != "identical"}
    if steps := [step for step in report.budget_steps if step.policy in responsive or not most]:
        gains = [Estimate(step.gain, step.interval) if step.gain is not None else None for step in steps]
        digits = difference_digits(report, list(filter(None, gains)))
        table = Table.of(
            Column("policy", [step.policy for step in steps], "text"),
            Column("from", [step.smaller for step in steps], spare=1),
            Column("to", [step.larger for step in steps]),
            Column(f"gain ({confidence(report)})", [digits.estimate(gain) for gain in gains]),
            Column("buys score?", [_BUYS[step.verdict] for step in steps], "text"),
        )
        yield from shortened(table, most)
    elif report.budget_steps:
        yield Paragraph("More budget changed no score.")


def _ladder(report: Report, most: int | None) -> Iterator[Block]:
    placed = [policy for policy in report.policies if policy.gap_closed is not None]
    if policies := sorted(placed, key=lambda policy: -(policy.gap_closed or 0)):
        # The ends, and others that ignore their budget, need one row only.
        policies = list({(policy.policy, policy.mean): policy for policy in policies}.values())
        digits = score_digits(report)
        table = Table.of(
            *policy_columns(report, policies),
            Column("mean", [digits(policy.mean) for policy in policies]),
            Column("gap closed", [share(policy.gap_closed) for policy in policies]),
            Column("", ["━" * round(20 * min(policy.gap_closed or 0, 1.2)) for policy in policies], "bar", spare=1),
        )
        yield from shortened(table, most)
        if report.failure_score is None and any(policy.failed for policy in report.policies):
            yield Paragraph("Policies with failures are left out, since their means leave those seeds out.", "quiet")


def _training(report: Report, most: int | None) -> Iterator[Block]:
    runs = [(policy, run) for policy in report.policies if policy.training for run in policy.training.runs]
    if not runs or (most and report.policies[0].problems):
        return
    digits = Digits.fit([run.mean for _, run in runs])
    yield from _training_spread(report, digits, most)
    inflated = any(run.inflation is not None for _, run in runs)
    table = Table.of(
        *policy_columns(report, [policy for policy, _ in runs]),
        *_run_columns(report, [run for _, run in runs], digits, inflated=inflated),
    )
    yield from shortened(table, most and 2 * most)
    if inflated:
        text = "Results are for the last checkpoints. Inflation is what reporting the best one instead would add."
        yield Paragraph(text, "quiet")


def _training_spread(report: Report, digits: Digits, most: int | None) -> Iterator[Block]:
    spread = [(policy, policy.training) for policy in report.policies if policy.training and policy.training.range]
    if spread:
        table = Table.of(
            *policy_columns(report, [policy for policy, _ in spread]),
            Column("training runs", [str(len(training.runs)) for _, training in spread]),
            Column("median", [digits(training.median) for _, training in spread]),
            Column("range", [" to ".join(map(digits, training.range or ())) for _, training in spread]),
            Column("IQM", [digits(training.iqm) for _, training in spread]),
            Column("inflation", [digits(training.inflation) for _, training in spread]),
        )
        yield from shortened(table, most)


def _run_columns(report: Report, runs: list[TrainingRun], digits: Digits, *, inflated: bool) -> Iterator[Column]:
    score = amount if report.policies[0].problems else digits  # problems have scales of their own
    yield Column("problem", [run.problem or "" for run in runs], "text")
    yield Column("training run", [run.training_run or "" for run in runs])
    yield Column("last step" if inflated else "step", [_step(run.step) for run in runs])
    yield Column(report.metric, [score(run.mean) for run in runs])
    yield _reward_column(runs)
    if inflated:
        yield Column("best step", [_step(run.best_step) for run in runs], spare=1)
        yield Column("inflation", [digits(run.inflation) for run in runs])


def _reward_column(runs: list[TrainingRun]) -> Column:
    digits = Digits.fit([run.reward for run in runs])
    return Column("reward", [digits(run.reward) if run.reward != run.mean else "" for run in runs])


def _step(step: int | None) -> str:
    return "" if step is None else f"{step:,}"


def _aggregates(report: Report, most: int | None) -> Iterator[Block]:
    if policies := [policy for policy in report.policies if policy.aggregates]:
        found = [policy.aggregates or {} for policy in policies]
        digits = Digits.fit([estimate.value for own in found for estimate in own.values()])
        columns = [Column(name, [digits.estimate(own.get(key)) for own in found]) for key, name in AGGREGATES.items()]
        for pair in (columns[:2], columns[2:]):
            yield from shortened(Table.of(*policy_columns(report, policies), *pair), most)


def _improvement(report: Report, most: int | None) -> Iterator[Block]:
    if results := [result for result in report.comparisons if result.probability_of_improvement]:
        chances = [Digits(2).estimate(result.probability_of_improvement) for result in results]
        names = Column("policy", [at(result.candidate, result.budget, report) for result in results], "text")
        yield from shortened(Table.of(names, Column("probability of improvement", chances)), most)


def _by_problem(report: Report, most: int | None) -> Iterator[Block]:
    rows = [(policy, problem) for policy in report.policies for problem in policy.problems]
    if rows and not report.shifts and (not most or len(rows) <= most):
        rows.sort(key=lambda row: str(row[1].problem))
        digits = Digits.fit([problem.normalised for _, problem in rows])
        yield Table.of(
            Column("problem", [str(problem.problem) for _, problem in rows], "text"),
            *policy_columns(report, [policy for policy, _ in rows]),
            Column("mean", [amount(problem.mean) for _, problem in rows]),
            Column("normalised", [digits(problem.normalised) for _, problem in rows]) if report.normalised else None,
        )


def _shifts(report: Report, most: int | None) -> Iterator[Block]:
    if len(report.shifts) < 2:
        return
    names = {report.baseline, *(result.candidate for result in featured(report, 2))}
    for table in mean_tables(report, [policy for policy in report.policies if policy.policy in names or not most]):
        yield from shortened(table, most and 2 * most)
    yield Paragraph(means_caption(report), "quiet")


def _groups(report: Report, most: int | None) -> Iterator[Block]:
    results = [result for result in featured(report, 3 if most else report.family) if result.groups]
    for result in results:
        groups = result.groups
        leads = [None if group.mean_diff is None else Estimate(group.mean_diff, group.interval) for group in groups]
        digits = difference_digits(report, list(filter(None, leads)))
        yield Paragraph(f"{at(result.candidate, result.budget, report)} against {report.baseline}:")
        yield Table.of(
            Column(report.by or "", [group.label for group in groups], "text"),
            Column("pairs", [f"{group.n:,}" for group in groups]),
            Column("lead", [digits.estimate(lead) for lead in leads]),
            Column("win/tie/loss", [f"{group.wins}/{group.ties}/{group.losses}" for group in groups], spare=1),
            Column("failed", [amount(group.failed) for group in groups]),
        )
    if results:
        text = "These groups were not planned, and one of several often stands out by chance. Test what you find"
        yield Paragraph(f"{text} on fresh seeds.", "quiet")
    elif report.by:
        yield Paragraph("There are no paired differences to group.")


def _gaps(report: Report) -> Iterator[Block]:
    for candidate, budget in {(gap.candidate, gap.budget): None for gap in report.gaps}:
        gaps = [gap for gap in report.gaps if (gap.candidate, gap.budget) == (candidate, budget)]
        if len(gaps) < len(report.gaps):
            yield Paragraph(f"{at(candidate, budget, report)}:")
        yield _gap_table(report, gaps)
    if report.gaps:
        text = "A gap is how much of the first row's lead is gone. One above 0 is evidence of fitting those seeds or "
        yield Paragraph(text + "conditions, not proof.", "quiet")


def _gap_table(report: Report, gaps: list[Gap]) -> Table:
    digits = difference_digits(report, [estimate for gap in gaps for estimate in (gap.lead, gap.gap) if estimate])
    score = score_digits(report)
    names = {name: None for gap in gaps for name in gap.means}
    return Table.of(
        Column("seeds", [gap.seed_set for gap in gaps], "text"),
        Column("run", [gap.run for gap in gaps], "text", spare=2),
        *(Column(name, [score(gap.means.get(name)) for gap in gaps], spare=1) for name in names),
        Column(f"lead ({confidence(report)})", [digits.estimate(gap.lead) for gap in gaps]),
        Column(f"gap ({confidence(report)})", _gap_cells(report, gaps, digits)),
    )


def _gap_cells(report: Report, gaps: list[Gap], digits: Digits) -> list[str]:
    if not report.is_match:
        return [digits.estimate(row.gap) for row in gaps]
    # Elo is not linear in the score, so its gap is taken between the two Elo figures.
    first, *others = (in_elo(row.lead) if row.lead else None for row in gaps)
    lost = [gap_between(first, other) if first and other else None for other in others]
    return ["", *(elo_digits(digits).estimate(one) if one and math.isfinite(one.value) else "" for one in lost)]
