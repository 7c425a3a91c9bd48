"""How many seeds, and how long, a run needs to detect a difference."""

import math
from dataclasses import dataclass, replace

import numpy as np

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.freeze.freeze import Request
from pairsweep.orchestrator.freeze.policies import expand_policies
from pairsweep.orchestrator.plan import seeds
from pairsweep.orchestrator.protocol.winner import named_candidates
from pairsweep.orchestrator.report.model import ReportOptions
from pairsweep.orchestrator.report.normaliser import Normaliser
from pairsweep.orchestrator.scores.from_run import read_run
from pairsweep.orchestrator.scores.model import Scores, Series
from pairsweep.orchestrator.scores.sides import Pairs, Side, baselines_among, gather, pair_up
from pairsweep.orchestrator.store.ledger import read_ledger
from pairsweep.orchestrator.store.run import Run
from pairsweep.orchestrator.sweep.schema import SeedSet
from pairsweep.orchestrator.text import command
from pairsweep.stats.scores import Floats, finished, is_binary
from pairsweep.stats.size import sample_size, training_runs_needed, training_variance


@dataclass(frozen=True)
class Sizing:
    """For the noisiest of `comparisons`. `seconds` is the rollouts' own time, shared among `workers`."""

    n: int
    difference: float
    power: float
    alpha: float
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


def pilot_request(request: Request, policy: str | None, size: int) -> Request:
    """The first tuning seeds, which cost nothing to look at, or else seeds that no set has."""
    sweep = request.sweep
    seeds.refuse_overlap(sweep, request.sweep_file or "seeds")
    names = named_candidates(expand_policies(sweep, request.home), sweep.baseline, policy)
    if not names:
        raise BadInput(f"{request.sweep_file}: size needs a candidate to compare with the baseline.")
    if (tuning := sweep.seeds.get("tuning")) and len(tuning.values) > 1:
        pilot = SeedSet(seeds=list(tuning.values[:size]), params=tuning.params)
    else:
        seen = [entry.seeds for entry in read_ledger(request.home).entries if entry.holdout]
        pilot = SeedSet(start=seeds.fresh_start(sweep, seen, size, 0), count=size)
    keep = {sweep.baseline, *names}
    sweep = sweep.model_copy(update={"seeds": {seeds.PILOT: pilot}})
    return replace(request, sweep=sweep, seed_set=seeds.PILOT, keep=lambda own: not policy or own.name in keep)


@dataclass(frozen=True)
class _Pilot:
    """A candidate against the baseline, with a difference for each seed, averaged over the problems."""

    side: Side
    paired: list[Pairs]
    differences: Floats

    @property
    def noise(self) -> float:
        usable = finished(self.differences)
        return float(usable.std()) if len(usable) > 1 else -1


def size_from(run: Run, difference: float, power: float, policy: str | None, workers: int | None) -> Sizing:
    source = read_run(run)
    names = _candidates(run, policy)
    rules = source.rules
    problems = Normaliser(source, ReportOptions())
    sides = gather(source.series, source.baseline)
    baselines = baselines_among(sides, source.baseline)
    planned = [side for side in sides if not policy or side.policy in (source.baseline, *names)]
    family = len(planned) - len(baselines)
    pilots = [_pilot(baselines[side.budget], side, problems) for side in sides if side.policy in names]
    pilot = max(pilots, key=lambda one: one.noise)

    binary = _has_rates(pilot, source, difference) and pilot.paired[0].plain
    spread = _training_variance(pilot, problems)
    # Seeds and training runs each get half of the variance that the difference can bear.
    target = difference / math.sqrt(2) if spread else difference
    try:
        size = sample_size(pilot.differences, target, binary=binary, power=power, alpha=rules.alpha, family=family)
    except ValueError as error:
        raise _unsized(run, source, pilot, error) from None
    lanes = [series for side in planned for series in side.series]
    workers = workers or run.plan.environment.workers or 1
    return Sizing(
        n=size.n,
        difference=difference,
        power=power,
        alpha=rules.alpha,
        scale=rules.scale,
        baseline=source.baseline,
        candidate=pilot.side.policy,
        budget=pilot.side.budget,
        comparisons=family,
        training_runs=training_runs_needed(spread, target, power, rules.alpha / family) if spread else None,
        rollouts=size.n * len(lanes),
        seconds=size.n * _seconds_a_seed(lanes) / workers,
        workers=workers,
        run=str(run.path),
        pilot=size.pilot,
        pilot_failed=len(pilot.differences) - size.pilot,
    )


def _candidates(run: Run, policy: str | None) -> list[str]:
    if run.plan.tasks.seed_set == "adversarial":
        raise BadInput(f"{run.path} ran adversarial seeds, which are no sample. Give another run, or the sweep file.")
    names = named_candidates(run.plan.tasks.policies, run.plan.sweep.baseline, policy)
    if not names:
        raise BadInput(f"{run.path}: size needs a candidate to compare with the baseline.")
    return names


def _pilot(baseline: Side, candidate: Side, problems: Normaliser) -> _Pilot:
    paired = pair_up(baseline, candidate)
    each = [problems.differences(pairs) for pairs in paired]
    shortest = min(map(len, each))  # an unfinished run's differ in length
    return _Pilot(candidate, paired, np.mean([differences[:shortest] for differences in each], axis=0))


def _has_rates(pilot: _Pilot, source: Scores, difference: float) -> bool:
    """Whether the scores are successes and failures. Refuses a difference that rates cannot have."""
    if len(pilot.paired) > 1 or source.rules.scale != "absolute":
        return False
    (pairs,) = pilot.paired
    rates = is_binary(*(source.rules.fill(series.scores) for series in pairs.baseline + pairs.candidate))
    if rates and abs(difference) > 1:
        raise BadInput(f"--difference: success rates differ by at most 1, not {difference:g}. Write 5 points as 0.05.")
    return rates


def _training_variance(pilot: _Pilot, problems: Normaliser) -> float:
    total = 0.0
    for pairs, task in zip(pilot.paired, problems.tasks(pilot.paired), strict=True):
        total += (
            training_variance(task, problems.source.rules) / (problems.span(pairs.problem) * len(pilot.paired)) ** 2
        )
    return total


def _seconds_a_seed(lanes: list[Series]) -> float:
    times = [lane.elapsed_ms for lane in lanes if lane.elapsed_ms is not None and len(lane.scores)]
    return sum(float(np.nanmean(milliseconds)) for milliseconds in times) / 1e3


def _unsized(run: Run, source: Scores, pilot: _Pilot, error: ValueError) -> BadInput:
    text = f"{run.path}: {pilot.side.policy} against {source.baseline}: {error}."
    if sum(len(series.scores) for series in source.series) < run.plan.planned:
        text += f" To finish the run:\n  {command('resume', run.path)}"
    return BadInput(text)
