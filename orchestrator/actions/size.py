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
from pairsweep.orchestrator.scores.sides import Pairs, gather, matches
from pairsweep.orchestrator.store.ledger import read_ledger
from pairsweep.orchestrator.store.run import Run
from pairsweep.orchestrator.sweep.schema import SeedSet
from pairsweep.orchestrator.text import command
from pairsweep.stats.intervals import t_quantile
from pairsweep.stats.scores import Floats, finished, is_binary
from pairsweep.stats.size import sample_size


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


def size_from(run: Run, difference: float, power: float, policy: str | None, workers: int | None) -> Sizing:
    plan, source = run.plan, read_run(run)
    if source.seed_set == "adversarial":
        raise BadInput(f"{run.path} ran adversarial seeds, which are no sample. Give another run, or the sweep file.")
    names = named_candidates(plan.tasks.policies, source.baseline, policy)
    if not names:
        raise BadInput(f"{run.path}: size needs a candidate to compare with the baseline.")
    sides, problems, rules = gather(source.series, source.baseline), Normaliser(source, ReportOptions()), source.rules
    baselines = {side.budget: side for side in sides if side.policy == source.baseline}
    planned = [side for side in sides if not policy or side.policy in (source.baseline, *names)]
    family = len(planned) - len(baselines)

    options = []
    for side in (side for side in sides if side.policy in names):
        found = matches(baselines[side.budget], side)
        each = [match.differences(rules) / problems.span(match.candidate[0].problem) for match in found]
        by_seed = np.mean([own[: min(map(len, each))] for own in each], axis=0)  # an unfinished run's differ in length
        usable = finished(by_seed)
        options.append((float(usable.std()) if len(usable) > 1 else -1, side, found, by_seed))
    _, side, found, by_seed = max(options, key=lambda option: option[0])
    match = found[0]
    rates = len(found) == 1 and rules.scale == "absolute"
    rates = rates and is_binary(*(rules.fill(series.scores) for series in match.baseline + match.candidate))
    if rates and abs(difference) > 1:
        raise BadInput(f"--difference: success rates differ by at most 1, not {difference:g}. Write 5 points as 0.05.")
    binary = rates and match.plain
    spread = _training_variance(found, problems)
    # Seeds and training runs each get half of the variance that the difference can bear.
    target = difference / math.sqrt(2) if spread else difference
    try:
        size = sample_size(by_seed, target, binary=binary, power=power, alpha=rules.alpha, family=family)
    except ValueError as error:
        unfinished = sum(len(series.scores) for series in source.series) < plan.planned
        mend = f" To finish the run:\n  {command('resume', run.path)}" * unfinished
        raise BadInput(f"{run.path}: {side.policy} against {source.baseline}: {error}.{mend}") from None

    lanes = [series for side in planned for series in side.series]
    ms = sum(float(np.nanmean(own.elapsed_ms)) for own in lanes if own.elapsed_ms is not None and len(own.scores))
    workers = workers or plan.environment.workers or 1
    return Sizing(
        n=size.n,
        difference=difference,
        power=power,
        alpha=rules.alpha,
        scale=rules.scale,
        baseline=source.baseline,
        candidate=side.policy,
        budget=side.budget,
        comparisons=family,
        training_runs=_training_runs(spread, target, power, rules.alpha / family) if spread else None,
        rollouts=size.n * len(lanes),
        seconds=size.n * ms / 1e3 / workers,
        workers=workers,
        run=str(run.path),
        pilot=size.pilot,
        pilot_failed=len(by_seed) - size.pilot,
    )


def _training_variance(found: list[Pairs], problems: Normaliser) -> float:
    """The variance of the mean difference that one training run a side would bring."""
    total, rules = 0.0, problems.source.rules
    for match in found:
        each: list[list[Floats]] = [
            [Pairs([old], match.candidate, True).differences(rules) for old in match.baseline],
            [Pairs(match.baseline, [new], True).differences(rules) for new in match.candidate],
        ]
        for side in each:
            means = [own.mean() for run in side if len(own := finished(run))]
            if len(means) > 1:
                total += float(np.var(means, ddof=1)) / (problems.span(match.candidate[0].problem) * len(found)) ** 2
    return total


def _training_runs(variance: float, difference: float, power: float, level: float) -> int:
    def needed(runs: int) -> float:
        return variance * ((t_quantile(runs - 1, level) + t_quantile(runs - 1, 2 * (1 - power))) / difference) ** 2

    runs = max(2, int(needed(10**9)))
    while runs < needed(runs) and runs < 10**6:
        runs += 1
    return runs
