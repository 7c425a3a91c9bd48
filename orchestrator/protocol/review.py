"""A run's report in the light of the ledger, and its result as a line there."""

import hashlib
from collections import Counter
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import numpy as np

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.plan.identity import LaneId, digest, headline_digests, lane_ids
from pairsweep.orchestrator.plan.model import Look, Plan
from pairsweep.orchestrator.plan.seeds import PILOT, count, shared
from pairsweep.orchestrator.protocol.entries import describe_look, run_name
from pairsweep.orchestrator.protocol.gaps import find_gaps, find_leads, survival
from pairsweep.orchestrator.protocol.looks import advice_for, find_run, first_outcome, judge_look, twins_of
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


@dataclass(frozen=True)
class Review:
    """A run's report, with what the ledger would record of it."""

    report: Report
    entry: Entry
    leads: list[Lead]
    # A digest of every score, for a holdout that began fresh.
    scores: str | None


def review(run: Run, source: Scores, options: ReportOptions | None = None) -> Review:
    """Build the report of `source`, which was read from `run`, in the light of the ledger. Writes nothing."""
    plan = run.plan
    notes = []
    try:
        ledger = read_ledger(run.home)
    except BadInput as error:
        ledger = Ledger()
        notes.append(Note("ledger", f"Other looks at these seeds are left out. {error}"))
    entry = ledger.entry(plan.id) or describe_look(plan, run_name(run.path, run.home))
    complete = sum(len(series.scores) for series in source.series) == plan.planned
    scores = None
    if complete and plan.look.holdout == "fresh":
        lanes = zip(lane_ids(plan), source.series, strict=True)
        scores = digest(sorted(_hashed(plan, lane, series.scores) for lane, series in lanes))
        source = _checked(run, source, entry, ledger, scores)
    report = build_report(source, options)
    leads = find_leads(report, headline_digests(plan))
    gaps = find_gaps(plan, entry, leads, ledger)
    notes += _grown(entry, ledger)
    if plan.confirms:
        notes += survival(report, gaps, entry.run)
    return Review(replace(report, gaps=gaps, notes=[*report.notes, *notes]), entry, leads[:_MOST_LEADS], scores)


def _grown(entry: Entry, ledger: Ledger) -> list[Note]:
    """Say so if the same policies were seen on a part of these seeds before."""
    sizes = [
        count(other.seeds)
        for other in ledger.entries
        if other.time < entry.time and (other.code, other.setting) == (entry.code, entry.setting)
        if other.seed_set != PILOT and shared(other.seeds, entry.seeds) == other.seeds != entry.seeds
    ]
    if not (sizes and entry.candidates):
        return []
    text = f"n grew from {max(sizes):,} to {count(entry.seeds):,} after a look, so this is another look. "
    return [Note("grown", text + "Adding seeds until a verdict appears gives false ones more often than alpha says.")]


def record_outcome(run: Run, ended: Review) -> None:
    """Add what the ledger lacks of a complete run: its look, its outcome and its leads. Raises OSError."""
    entry = ended.entry
    with appending(run.home) as (ledger, lines):
        if not ledger.entry(entry.id):
            lines.append(entry)
        known = ledger.outcomes.get(entry.id)
        known_keys = {lead.key for lead in known.leads} if known else set()
        leads = [lead for lead in ended.leads if lead.key not in known_keys]
        if leads or not known:
            lines.append(
                Outcome(
                    id=entry.id,
                    time=datetime.now(UTC),
                    verdict=_verdict(ended.report),
                    holdout=ended.report.holdout,
                    scores=ended.scores,
                    leads=leads,
                )
            )


def _checked(run: Run, source: Scores, entry: Entry, ledger: Ledger, scores: str) -> Scores:
    """Withhold the verdict of a holdout that began fresh, if an earlier look was merged in or it is a second draw."""
    plan = run.plan
    if ledger.entry(plan.id):
        before = Ledger([other for other in ledger.entries if other.time < entry.time], ledger.outcomes)
        now = judge_look(plan, entry, before, run.home)
        if now.holdout == "spent":
            return replace(source, holdout="spent", withheld=f"This holdout is spent. {now.reason}")
    reason = _second_draw(run, source, entry, ledger, scores)
    if not reason:
        return source
    notes = [note for note in source.notes if note.kind != "reproduction"]
    return replace(source, holdout="spent", withheld=f"{reason} {advice_for(plan, ledger)}", notes=notes)


def _second_draw(run: Run, source: Scores, entry: Entry, ledger: Ledger, scores: str) -> str | None:
    """Say why this run is a second draw of its plan, if it is."""
    look = run.plan.look
    twins = twins_of(entry, ledger.entries)
    # A timed plan's restart never counts, even if a merged ledger shows that it ended first.
    ended = first_outcome(twins if entry.repeatable else twins[:1], ledger)
    if ended and not look.first_scores:
        first, outcome = ended
        if first.id != entry.id:
            look = Look(reproduces=first.run, first_scores=outcome.scores, first_verdict=outcome.verdict)
    if look.first_scores == scores:
        return None
    if look.first_scores:
        return (
            f"This run repeats {look.reproduces} with other scores, so the first verdict stands: {look.first_verdict}."
        )
    if other := _contradicted(run, source, twins, entry):
        return f"{other.run} began this plan and got other scores, so this run is a second draw."
    return None


def _contradicted(run: Run, source: Scores, twins: list[Entry], entry: Entry) -> Entry | None:
    """An earlier, abandoned look at this plan whose rows show that the policies do not repeat themselves."""
    ours = {lane: series.scores for lane, series in zip(lane_ids(run.plan), source.series, strict=True)}
    for twin in twins:
        other = find_run(twin, run.home) if twin.time < entry.time else None
        if other and other.plan.tasks.seeds.values == run.plan.tasks.seeds.values:
            rows = Rows(other)
            for lane, identity in enumerate(lane_ids(other.plan)):
                theirs = rows.columns(lane, rows.prefix(lane))["scores"]
                if not np.array_equal(theirs, ours[identity][: len(theirs)], equal_nan=True):
                    return twin
    return None


def _hashed(plan: Plan, lane: LaneId, scores: Floats) -> str:
    listed = plan.tasks.seeds.seeds
    ordered = scores[np.argsort(listed)] if listed else scores
    # Every failure gets the same bytes, and so does every zero.
    return lane.without_limits + hashlib.sha256(np.where(np.isnan(ordered), np.inf, ordered + 0.0).data).hexdigest()


def _verdict(report: Report) -> str:
    results = report.comparisons
    if report.seed_set == PILOT:
        return "used to size a run"
    if report.seed_set == "adversarial":
        return "case by case"
    if report.withheld or not results:
        return "withheld" if results else "no comparison"
    if len(results) > 3:
        return ", ".join(f"{count} {verdict}" for verdict, count in Counter(r.verdict for r in results).most_common())
    digits = difference_digits(report)
    verdicts = []
    for result in results:
        who = at(result.candidate, result.budget, report) if len(results) > 1 else ""
        words = who, result.verdict, digits(result.mean_diff), digits.span(result.interval)
        verdicts.append(" ".join(filter(None, words)))
    return "; ".join(verdicts)
