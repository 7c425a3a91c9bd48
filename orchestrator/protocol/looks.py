"""Judging a look against the earlier ones, and recording it before its first rollout."""

import os
import shlex
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.notices import notice
from pairsweep.orchestrator.plan import seeds
from pairsweep.orchestrator.plan.model import Look, Plan
from pairsweep.orchestrator.protocol.entries import describe_look, run_name, same_look, same_problem
from pairsweep.orchestrator.store.ledger import LEDGER, Entry, Ledger, Outcome, appending, read_ledger
from pairsweep.orchestrator.store.run import Run
from pairsweep.orchestrator.sweep.schema import SeedSet, Sweep
from pairsweep.orchestrator.text import command
from pairsweep.workers.spec.text import one_line


def record_look(plan: Plan, path: Path) -> Plan:
    """Write the look at `path` to the ledger, and return its plan with what the ledger knew."""
    home = plan.code.home
    entry = describe_look(plan, run_name(path, home))
    try:
        with appending(home) as (ledger, lines):
            look = judge_look(plan, entry, ledger, home)
            # After every look that this one knew of, even one from a machine whose clock is ahead.
            latest = [other.time + entry.time.resolution for other in ledger.entries[-1:]]
            lines.append(entry.model_copy(update={"holdout": look.holdout, "time": max([entry.time, *latest])}))
    except OSError as error:
        look = judge_look(plan, entry, read_ledger(home), home)
        problem = f"cannot write {home / LEDGER}: {error.strerror}."
        if look.holdout or seeds.is_holdout(entry.seed_set):
            raise BadInput(f"{problem} A holdout is not run without a record of it.") from None
        notice(f"Warning: {problem} This look is not recorded, so never use these seeds as a holdout.")
    if look.holdout == "spent":
        notice(f"This holdout is spent, so the run will have no verdict. {look.reason}\n")
    if look.holdout == "fresh" and plan.tasks.is_match:
        plan = plan.model_copy(update={"seen_games": sorted({*plan.seen_games, *_games_before(entry, home)})})
    return plan.model_copy(update={"look": look})


def _games_before(entry: Entry, home: Path) -> set[str]:
    """The games of the looks before this plan's first. Fresh seeds can bring the same openings, and so those games."""
    from pairsweep.orchestrator.store.games import games_played, mark_of, recorded_marks

    ledger = read_ledger(home)
    marks: set[str] = set()
    for other in takewhile(lambda one: one.plan != entry.plan, ledger.entries):
        if not same_problem(entry, other) or same_look(entry, other):
            continue
        marks |= recorded_marks(ledger, other.id)
        # Earlier releases recorded games only as a run ended, or not at all.
        if run := find_run(other, home):
            marks.update(map(mark_of, games_played(run)))
        elif other.id not in ledger.games:
            notice(f"Note: {one_line(other.run)} is gone, and left no record of its games to check for repeats.")
    return marks


def judge_look(plan: Plan, entry: Entry, ledger: Ledger, home: Path) -> Look:
    """Say what `entry` is worth, after the looks in `ledger`."""
    earlier = [other for other in ledger.entries if _counts_against(entry, other)]
    number = 1 + sum(other.seed_set != seeds.PILOT for other in earlier)
    spenders = _spenders(entry, earlier)
    if not spenders:
        return Look(number=number, holdout="fresh" if seeds.is_holdout(entry.seed_set) else None)
    twins = twins_of(entry, earlier)
    if ended := first_outcome(twins, ledger):
        first, outcome = ended
        return Look(
            number=number,
            holdout="fresh",
            reproduces=first.run,
            first_scores=outcome.scores,
            first_verdict=outcome.verdict,
        )
    if twins and entry.repeatable and not any(twin.id in ledger.outcomes for twin in twins):
        return Look(number=number, holdout="fresh", reproduces=twins[0].run)
    reason = _why_no_restart(twins[0], home) if twins else f"{_why_spent(entry, spenders[0])} "
    return Look(number=number, holdout="spent", reason=reason + advice_for(plan, ledger))


def _counts_against(entry: Entry, other: Entry) -> bool:
    """Whether `other` is another look at some of the same seeds of the same problem."""
    if not (seeds.shared(entry.seeds, other.seeds) and same_problem(entry, other)):
        return False
    return not (other.holdout == "fresh" and same_look(entry, other))


def twins_of(entry: Entry, entries: Sequence[Entry]) -> list[Entry]:
    """Those that ran the same plan as a fresh holdout."""
    return [other for other in entries if other.plan == entry.plan and other.holdout == "fresh"]


def first_outcome(entries: Sequence[Entry], ledger: Ledger) -> tuple[Entry, Outcome] | None:
    """The first of these to end with a verdict that counts."""
    ended = [(entry, own) for entry in entries if (own := ledger.outcomes.get(entry.id)) and own.holdout == "fresh"]
    return min(ended, key=lambda pair: pair[1].time, default=None)


def find_run(entry: Entry, home: Path) -> Run | None:
    """The look's run, if it is still where the ledger says, or else in the working folder."""
    for path in (home / entry.run, Path(entry.run)):
        try:
            run = Run.open(Path(os.path.relpath(path)) if path.is_relative_to(Path.cwd()) else path)
        except (BadInput, OSError):
            continue
        if run.plan.id == entry.id:
            return run
    return None


def fresh_advice(sweep: Sweep, sweep_file: str | None, name: str, spent: SeedSet, ledger: Ledger) -> str:
    """How to replace the set `name`, which has the seeds `spent`."""
    if spent.cases:
        return f"To go on, give the set a file of cases that were never played, in place of {one_line(spent.cases)}."
    wanted = len(spent.values)
    seen = [entry.seeds for entry in ledger.entries]
    start = seeds.fresh_start(sweep, seen, wanted, seeds.spans_of(spent)[0][0])
    if sweep_file is None:
        options = shlex.join(["--seeds", name, "--start", str(start), "-n", str(wanted)])
        keys = one_line(repr({name: {"start": start, "count": wanted}}))
        return f"To take fresh seeds, give Python's `run` {keys}, or `pairsweep compare`:\n  {one_line(options)}"
    line = one_line(seeds.set_line(name, start, wanted))
    kept = ", keeping its params" if spent.params or spent.grid else ""
    return f"To take fresh seeds, put this among the [seeds] of {one_line(sweep_file)}{kept}:\n  {line}"


def advice_for(plan: Plan, ledger: Ledger) -> str:
    return fresh_advice(plan.sweep, plan.sweep_file, plan.tasks.seed_set, plan.tasks.seeds, ledger)


def _spenders(entry: Entry, earlier: list[Entry]) -> list[Entry]:
    """The earlier looks at some of these seeds which stand in the way of a verdict."""
    holdouts = [other for other in earlier if other.holdout == "fresh"]
    if seeds.is_holdout(entry.seed_set):
        return holdouts or earlier
    if entry.seed_set in ("adversarial", seeds.PILOT):
        return []
    if entry.seed_set == "tuning":
        # Tuning seeds may include an old holdout's. But if all of them served as one, this is that holdout renamed.
        served = seeds.union(span for other in holdouts for span in other.seeds)
        return holdouts if seeds.shared(entry.seeds, served) == entry.seeds else []
    return holdouts


def _why_spent(entry: Entry, other: Entry) -> str:
    both = seeds.shared(entry.seeds, other.seeds)
    which = "Its seeds" if both == entry.seeds else f"{seeds.count(both):,} of its seeds ({seeds.spelled(both)})"
    where = f"{one_line(other.run)} on {other.time:%Y-%m-%d}"
    if other.holdout != "fresh":
        return f"{which} were seen as {one_line(other.seed_set)} seeds in {where}."
    changed = "other policies" if other.code != entry.code else "other seeds or settings"
    if other.identity != entry.identity:
        changed = "another release of pairsweep, whose plans this one cannot repeat"
    return f"{which} served as a holdout in {where}, with {changed}."


def _why_no_restart(first: Entry, home: Path) -> str:
    text = f"{one_line(first.run)} began this plan, whose scores vary, so a restart would be a second draw."
    if run := find_run(first, home):
        return f"{text} That run's verdict counts. To finish it:\n  {command('resume', run.path)}\n"
    return f"{text} "
