"""How many seeds, and how long, a run needs to detect a difference."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.freeze.freeze import Request
from pairsweep.orchestrator.freeze.policies import expand_policies
from pairsweep.orchestrator.plan import seeds
from pairsweep.orchestrator.pools.choose import check_workers
from pairsweep.orchestrator.protocol.winner import named_candidates
from pairsweep.orchestrator.report.model import ReportOptions
from pairsweep.orchestrator.report.normaliser import Normaliser
from pairsweep.orchestrator.scores.from_run import read_run
from pairsweep.orchestrator.scores.luck import without_luck
from pairsweep.orchestrator.scores.matches import as_pair_scores, encounters_of
from pairsweep.orchestrator.scores.model import Scores, Series
from pairsweep.orchestrator.scores.sides import Pairs, Side, baselines_among, gather, pair_up
from pairsweep.orchestrator.store.folder import RunFolder
from pairsweep.orchestrator.store.ledger import read_ledger
from pairsweep.orchestrator.store.run import Run
from pairsweep.orchestrator.sweep.schema import SeedSet
from pairsweep.orchestrator.text import command
from pairsweep.stats.designs import TaskScores
from pairsweep.stats.logistic import lead_of_elo
from pairsweep.stats.scores import Rules, two_values
from pairsweep.stats.sizing import find_needs, noise_of
from pairsweep.workers.spec.job import LUCK_MS
from pairsweep.workers.spec.layout import tied_size

_LARGEST_PILOT = 1_000_000


@dataclass(frozen=True)
class Sizing:
    """For the noisiest of `comparisons`. `seconds` is the rollouts' own time, shared among `workers`."""

    n: int
    difference: float
    power: float
    alpha: float
    # The unit of `difference`: a sweep's scale, or "elo" for a match.
    scale: str
    baseline: str
    candidate: str
    budget: str | None
    comparisons: int
    # For each side that has several. None without them.
    training_runs: int | None
    rollouts: int
    seconds: float
    workers: int
    run: str
    pilot: int
    pilot_failed: int
    # The chance that failures, as frequent as in the pilot, withhold the verdict.
    withheld: float


def refuse_unsizable(difference: float, power: float, pilot: int, workers: int | None) -> None:
    if not math.isfinite(difference) or not difference:
        raise BadInput(f"--difference must be a number other than 0, not {difference:g}.")
    if not 0.5 <= power <= 0.99:
        raise BadInput(f"--power must be from 0.5 to 0.99, such as 0.8, not {power:g}.")
    if not 2 <= pilot <= _LARGEST_PILOT:
        raise BadInput(f"--pilot must be from 2 to {_LARGEST_PILOT:,}, not {pilot:,}.")
    check_workers(workers, on_cluster=True)


def earlier_run(source: Path) -> Run | None:
    """The run at this path, or None if it is a sweep to pilot."""
    if not source.exists():
        raise BadInput(f"{source}: no such run or sweep file.")
    return Run.open(source) if RunFolder(source).holds_run() else None


def pilot_request(request: Request, policy: str | None, size: int) -> Request:
    """The first tuning seeds, which cost nothing to look at, or else seeds that no set has."""
    sweep = request.sweep
    seeds.refuse_overlap(sweep, request.sweep_file or "seeds")
    names = named_candidates(expand_policies(sweep, request.home), sweep.baseline, policy)
    if not names:
        raise BadInput(f"{request.sweep_file}: size needs a candidate to compare with the baseline.")
    if (tuning := sweep.seeds.get("tuning")) and len(tuning.values) > 1:
        pilot = tuning.only(list(tuning.values[:size]))
    elif any(one.cases for one in sweep.seeds.values()):
        raise BadInput(f'{request.sweep_file}: a pilot needs cases. Add tuning = {{ cases = "FILE" }} to its [seeds].')
    else:
        seen = [entry.seeds for entry in read_ledger(request.home).entries if entry.holdout]
        pilot = SeedSet(start=seeds.fresh_start(sweep, seen, size, 0), count=size)
    keep = {sweep.baseline, *names}
    sweep = sweep.model_copy(update={"seeds": {seeds.PILOT: pilot}})
    return replace(request, sweep=sweep, seed_set=seeds.PILOT, keep=lambda own: not policy or own.name in keep)


def size_from(run: Run, difference: float, power: float, policy: str | None, workers: int | None) -> Sizing:
    source = read_run(run)
    names = _candidates(run, policy)
    judged, lead = _as_judged(source, difference)
    problems = Normaliser(judged, ReportOptions())
    sides = gather(judged.series, source.baseline)
    baselines = baselines_among(sides, source.baseline)
    planned = [side for side in sides if not policy or side.policy in (source.baseline, *names)]
    paired = {side: pair_up(baselines[side.budget], side) for side in sides if side.policy in names}
    pilots = {side: problems.tasks(without_luck(pairs, source.rules)) for side, pairs in paired.items()}
    rules = replace(source.rules, family=len(pilots))
    noisiest = next(iter(pilots))
    try:
        if not all(len(series.scores) for side in planned for series in side.headline):
            raise ValueError("the pilot needs at least 2 usable pairs, and has 0")
        noisiest = max(pilots, key=lambda side: noise_of(pilots[side], rules))
        _refuse_impossible_rate(pilots[noisiest], rules, lead)
        needs = find_needs(pilots[noisiest], rules, lead, power, _together(paired[noisiest]))
    except ValueError as error:
        raise _unsized(run, source, noisiest, error) from None
    lanes = _lanes_of(source, planned)
    workers = workers or run.plan.environment.workers or 1
    return Sizing(
        n=needs.seeds,
        difference=difference,
        power=power,
        alpha=rules.alpha,
        scale="elo" if rules.match else rules.scale,
        baseline=source.baseline,
        candidate=noisiest.policy,
        budget=noisiest.budget,
        comparisons=rules.family,
        training_runs=needs.training_runs,
        rollouts=needs.seeds * len(lanes),
        seconds=needs.seeds * _seconds_a_seed(lanes) / workers,
        workers=workers,
        run=str(run.path),
        pilot=needs.pilot,
        pilot_failed=needs.pilot_failed,
        withheld=needs.withheld,
    )


def _together(matches: Sequence[Pairs]) -> Callable[[int], int] | None:
    """How many seeds of a run would share a batch's luck, if any of these did."""
    tied = [series for match in matches for series in match.baseline + match.candidate if series.ties]
    batches = {series.cohort for series in tied if series.cohort}
    return (lambda seeds: max(tied_size(seeds, batch) for batch in batches)) if batches else None


def _as_judged(source: Scores, difference: float) -> tuple[Scores, float]:
    """The scores and the difference as a verdict takes them: in a match, pair scores and a lead."""
    if source.rules.match:
        return as_pair_scores(source, encounters_of(source.series)), lead_of_elo(difference)
    return source, difference


def _lanes_of(source: Scores, sides: list[Side]) -> list[Series]:
    names = {None, *(side.policy for side in sides)}
    return [series for series in source.series if {series.policy, series.opponent} <= names]


def _candidates(run: Run, policy: str | None) -> list[str]:
    if run.plan.tasks.seed_set == "adversarial":
        raise BadInput(f"{run.path} ran adversarial seeds, which are no sample. Give another run, or the sweep file.")
    names = named_candidates(run.plan.tasks.policies, run.plan.sweep.baseline, policy)
    if not names:
        raise BadInput(f"{run.path}: size needs a candidate to compare with the baseline.")
    return names


def _refuse_impossible_rate(tasks: list[TaskScores], rules: Rules, difference: float) -> None:
    if len(tasks) > 1 or rules.scale != "absolute" or abs(difference) <= 1:
        return
    if two_values(*(rules.fill(run.scores) for run in tasks[0].runs)) == (0, 1):
        raise BadInput(f"--difference: success rates differ by at most 1, not {difference:g}. Write 5 points as 0.05.")


def _seconds_a_seed(lanes: list[Series]) -> float:
    times = [lane.elapsed_ms for lane in lanes if lane.elapsed_ms is not None and len(lane.scores)]
    redraws = [lane.counters[LUCK_MS] for lane in lanes if LUCK_MS in lane.counters]
    redrawing = sum(counter.total / counter.count for counter in redraws)
    return (sum(float(np.nanmean(milliseconds)) for milliseconds in times) + redrawing) / 1e3


def _unsized(run: Run, source: Scores, side: Side, error: ValueError) -> BadInput:
    text = f"{run.path}: {side.policy} against {source.baseline}: {error}."
    if sum(len(series.scores) for series in source.series) < run.plan.planned:
        text += f" To finish the run:\n  {command('resume', run.path)}"
    return BadInput(text)
