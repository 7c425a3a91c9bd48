"""A run's report in the light of the ledger, and its result as a line there."""

import hashlib
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.plan.model import Look, Plan
from pairsweep.orchestrator.protocol.entries import describe_look, digest, headline_digests, run_name
from pairsweep.orchestrator.protocol.gaps import find_gaps, find_leads, survival
from pairsweep.orchestrator.protocol.looks import advice_for, find_run, first_outcome, judge
from pairsweep.orchestrator.report.build import build_report
from pairsweep.orchestrator.report.digits import at, difference_digits
from pairsweep.orchestrator.report.model import Report, ReportOptions
from pairsweep.orchestrator.scores.facts import Note
from pairsweep.orchestrator.scores.model import Scores
from pairsweep.orchestrator.scores.rows import Rows
from pairsweep.orchestrator.store.ledger import Entry, Lead, Ledger, Outcome, appending, read_ledger
from pairsweep.orchestrator.store.run import Run
from pairsweep.stats.scores import Floats

# A large grid's line stays short. `confirm` adds the lead of a candidate that is left out.
_MOST_LEADS = 12


def reviewed_report(run: Run, source: Scores, options: ReportOptions | None = None) -> Report:
    """Build the report of `source`, which was read from `run`. The first complete one goes to the ledger."""
    plan, notes = run.plan, []
    try:
        ledger = read_ledger(run.home)
    except BadInput as error:
        ledger, notes = Ledger(), [Note("ledger", f"Other looks at these seeds are left out. {error}")]
    recorded = ledger.entry(plan.id)
    entry = recorded or describe_look(plan, run_name(run.path, run.home))
    complete = sum(len(series.scores) for series in source.series) == plan.planned
    scores = None
    if complete and plan.look.holdout == "fresh":
        scores = digest(sorted(_hashed(plan, lane, series.scores) for lane, series in enumerate(source.series)))
        source = _checked(run, source, entry, ledger, scores)
    report = build_report(source, options)
    leads = find_leads(report, headline_digests(plan))
    plain = options is None or (options.resamples is None and not options.paper_bootstrap)
    if complete and recorded and plain and plan.id not in ledger.outcomes:
        with suppress(OSError, BadInput):  # reading a report must work in a folder that cannot be written
            record_outcome(run, entry, report, leads[:_MOST_LEADS], scores)
    gaps = find_gaps(plan, entry, leads, ledger)
    notes += survival(report, gaps, entry.run) if plan.confirms else []
    return replace(report, gaps=gaps, notes=[*report.notes, *notes])


def record_outcome(run: Run, entry: Entry, report: Report, leads: list[Lead], scores: str | None = None) -> None:
    """Add what the ledger lacks of this look, its outcome and these leads."""
    with appending(run.home) as (ledger, lines):
        if not ledger.entry(entry.id):
            lines.append(entry)
        known = ledger.outcomes.get(entry.id)
        leads = [lead for lead in leads if not known or lead.key not in {own.key for own in known.leads}]
        if leads or not known:
            now, verdict = datetime.now(UTC), _verdict(report)
            lines.append(
                Outcome(id=entry.id, time=now, verdict=verdict, holdout=report.holdout, scores=scores, leads=leads)
            )


def record_pilot(run: Run) -> None:
    with suppress(OSError), appending(run.home) as (_, lines):
        lines.append(Outcome(id=run.plan.id, time=datetime.now(UTC), verdict="used to size a run"))


def _checked(run: Run, source: Scores, entry: Entry, ledger: Ledger, scores: str) -> Scores:
    """A holdout that was fresh when it began may prove a second draw, or an earlier look may have been merged in."""
    plan, look = run.plan, run.plan.look
    before = Ledger([other for other in ledger.entries if other.time < entry.time], ledger.outcomes)
    if ledger.entry(plan.id) and (now := judge(plan, entry, before, run.home)).holdout == "spent":
        return replace(source, holdout="spent", withheld=f"This holdout is spent. {now.reason}")
    twins = [other for other in ledger.entries if other.plan == entry.plan and other.holdout == "fresh"]
    # A timed plan's restart never counts, even if a merged ledger shows that it ended first.
    found = first_outcome(twins if entry.repeatable else twins[:1], ledger)
    if not look.first_scores and found and found[0].id != plan.id:
        look = Look(reproduces=found[0].run, first_scores=found[1].scores, first_verdict=found[1].verdict)
    if look.first_scores and look.first_scores != scores:
        reason = f"This run repeats {look.reproduces} with other scores, so the first verdict stands: "
        reason += f"{look.first_verdict}."
    elif not look.first_scores and (other := _contradicted(run, source, twins, entry)):
        reason = f"{other.run} began this plan and got other scores, so this run is a second draw."
    else:
        return source
    notes = [note for note in source.notes if note.kind != "reproduction"]
    return replace(source, holdout="spent", withheld=f"{reason} {advice_for(plan, ledger)}", notes=notes)


def _contradicted(run: Run, source: Scores, twins: list[Entry], entry: Entry) -> Entry | None:
    """An earlier, abandoned look at this plan whose rows show that the policies do not repeat themselves."""
    own = {_lane_key(run.plan, lane): series.scores for lane, series in enumerate(source.series)}
    for twin in twins:
        other = find_run(twin, run.home) if twin.time < entry.time else None
        if other and other.plan.tasks.seeds.values == run.plan.tasks.seeds.values:
            rows = Rows(other, None)
            for lane in range(len(other.plan.tasks.lanes)):
                theirs = rows.columns(lane, rows.prefix(lane))["scores"]
                if not np.array_equal(theirs, own[_lane_key(other.plan, lane)][: len(theirs)], equal_nan=True):
                    return twin
    return None


def _lane_key(plan: Plan, lane: int) -> str:
    key = plan.tasks.lane_keys[lane]
    budget = plan.tasks.budgets[key.budget]
    amount = budget and (budget.seconds, budget.simulations, budget.per_step)
    return digest(plan.code.policies[key.policy], plan.code.problems[key.problem], amount)


def _hashed(plan: Plan, lane: int, scores: Floats) -> str:
    listed = plan.tasks.seeds.seeds
    ordered = scores[np.argsort(listed)] if listed else scores
    # Every failure gets the same bytes, and so does every zero.
    return _lane_key(plan, lane) + hashlib.sha256(np.where(np.isnan(ordered), np.inf, ordered + 0.0).data).hexdigest()


def _verdict(report: Report) -> str:
    results = report.comparisons
    if report.seed_set == "adversarial":
        return "case by case"
    if report.withheld or not results:
        return "withheld" if results else "no comparison"
    if len(results) > 3:
        return ", ".join(f"{count} {verdict}" for verdict, count in Counter(r.verdict for r in results).most_common())
    digits = difference_digits(report)
    return "; ".join(
        " ".join(
            f"{at(r.candidate, r.budget, report) * (len(results) > 1)} {r.verdict} "
            f"{digits(r.mean_diff)} {digits.span(r.interval)}".split()
        )
        for r in results
    )
