"""The same code's lead on each seed set, side by side."""

from collections.abc import Mapping

from pairsweep.orchestrator.plan.identity import digest
from pairsweep.orchestrator.plan.model import Plan
from pairsweep.orchestrator.plan.seeds import PILOT, is_holdout
from pairsweep.orchestrator.protocol.entries import comparable, same_problem
from pairsweep.orchestrator.report.digits import at, difference_digits, share
from pairsweep.orchestrator.report.model import Gap, Report
from pairsweep.orchestrator.scores.facts import Note
from pairsweep.orchestrator.store.ledger import Entry, Lead, Ledger
from pairsweep.stats.describe import Estimate, gap
from pairsweep.stats.logistic import EVEN, elo_of
from pairsweep.stats.scores import ROUNDING

_MOST_CANDIDATES = 3


def find_leads(report: Report, digests: Mapping[str, list[str]]) -> list[Lead]:
    """The largest first, for the candidates in `digests`. A report without verdicts has none."""
    if report.withheld or report.seed_set == PILOT:
        return []
    means = {(policy.policy, policy.budget): policy.mean for policy in report.policies}
    leads = [
        Lead(
            key=digest(digests[result.baseline], digests[result.candidate], result.budget),
            candidate=result.candidate,
            budget=result.budget,
            means=(means[result.baseline, result.budget], means[result.candidate, result.budget]),
            value=result.mean_diff,
            interval=result.interval,
        )
        for result in report.comparisons
        if result.mean_diff is not None and result.candidate in digests
    ]
    return sorted(leads, key=lambda lead: -lead.value)


def find_gaps(plan: Plan, entry: Entry, leads: list[Lead], ledger: Ledger) -> list[Gap]:
    """Set each of these leads beside the same code's leads on other seed sets."""
    known = _leads_by_set(plan, entry, leads, ledger)
    repeated = [lead for lead in leads if len(known[lead.key]) > 1]
    shown = list(dict.fromkeys(lead.candidate for lead in repeated))[:_MOST_CANDIDATES]
    gaps: list[Gap] = []
    for ours in repeated:
        if ours.candidate not in shown:
            continue
        first: Estimate | None = None
        for look, lead in sorted(known[ours.key].values(), key=lambda row: (_rank(row[0], plan), row[0].time)):
            estimate = Estimate(lead.value, lead.interval)
            means = dict(zip((plan.sweep.baseline, ours.candidate), lead.means, strict=True))
            lost = gap(first, estimate) if first else None
            gaps.append(Gap(look.seed_set, look.run, ours.candidate, ours.budget, means, estimate, lost))
            first = first or estimate
    return gaps


def _leads_by_set(
    plan: Plan, entry: Entry, leads: list[Lead], ledger: Ledger
) -> dict[str, dict[str, tuple[Entry, Lead]]]:
    """By the key of each lead, one look for each seed set: this run, the run that it confirms, or else the last."""
    others = [other for other in ledger.entries if other.id in ledger.outcomes and other.id != entry.id]
    others = [other for other in others if comparable(entry, other) and same_problem(entry, other)]
    others.sort(key=lambda other: other.run == plan.confirms)
    looks = [(other, ledger.outcomes[other.id].leads) for other in others] + [(entry, leads)]
    known: dict[str, dict[str, tuple[Entry, Lead]]] = {lead.key: {} for lead in leads}
    for look, its_leads in looks:
        seed_set = digest(is_holdout(look.seed_set) and look.seeds, look.seed_set, look.shift)
        for lead in its_leads:
            if lead.key in known:
                known[lead.key][seed_set] = look, lead
    return known


def survival(report: Report, gaps: list[Gap], run: str) -> list[Note]:
    """How much of each first row's lead is left in the row of `run`."""
    notes = []
    unit = " Elo" if report.is_match else ""
    firsts = {(row.candidate, row.budget): row for row in gaps if row.gap is None}
    for row in gaps:
        first = firsts[row.candidate, row.budget]
        if (row.run, row.seed_set) == (run, report.seed_set) and row.gap and row.lead and first.lead:
            before = first.lead.value
            after = row.lead.value
            digits = difference_digits(report, [first.lead, row.lead])
            left = _left(report, before, after)
            text = f"{at(row.candidate, row.budget, report)} led by {digits(before)}{unit} on {first.seed_set} seeds"
            if before > 0:
                notes.append(Note("survived", f"{text} and by {digits(after)} here: {left} survived."))
    return notes


def _left(report: Report, before: float, after: float) -> str:
    if after <= 0:
        return "none of the lead"
    if after >= before * (1 - ROUNDING):
        return "all of it"
    if not report.is_match:
        return share(after / before)
    return share(elo_of(after) / elo_of(before)) if before < EVEN else "some of it"


def _rank(entry: Entry, plan: Plan) -> int:
    if entry.seed_set in ("tuning", "validation"):
        return 0 if entry.run == plan.confirms else 1
    return 2 if is_holdout(entry.seed_set) else 3
