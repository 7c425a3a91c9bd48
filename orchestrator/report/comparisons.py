"""A candidate against the baseline: the verdict, and the differences behind it."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.report.groups import group_differences
from pairsweep.orchestrator.report.model import CandidateResult, Case, LuckRemoved, Sample, Trace
from pairsweep.orchestrator.report.normaliser import Normaliser
from pairsweep.orchestrator.report.problems import improvement_of
from pairsweep.orchestrator.scores.cohorts import SHARED_LUCK, share_luck
from pairsweep.orchestrator.scores.luck import has_luck, without_luck
from pairsweep.orchestrator.scores.model import Scores, Series
from pairsweep.orchestrator.scores.sides import Pairs, Side, joined, pair_up
from pairsweep.stats.adjusted import adjusted_comparison
from pairsweep.stats.compare import compare
from pairsweep.stats.describe import evened, running_mean, summarize, variance_removed, worst_pairs
from pairsweep.stats.intervals import moments
from pairsweep.stats.scores import Floats, Rules, finished
from pairsweep.stats.size import detectable_difference
from pairsweep.stats.verdict import Comparison

_WORST = 5
_SAMPLE = 1500
_BINS = 40


def judge(baseline: Side, candidate: Side, paired: Sequence[Pairs], problems: Normaliser, rules: Rules) -> Comparison:
    """Get the verdict on two sides that have been lined up."""
    if not paired or not all(len(series.scores) for pairs in paired for series in pairs.baseline + pairs.candidate):
        return Comparison(0, reason="The two sides have no scores to compare.", rules=rules)
    try:
        verdict = compare(problems.tasks(paired), rules)
        if has_luck(paired, rules):
            verdict = adjusted_comparison(verdict, compare(problems.tasks(without_luck(paired, rules)), rules))
    except ValueError as error:
        raise BadInput(f"{candidate.policy} against {baseline.policy}: {error}.") from None
    if share_luck(paired, rules):
        return _withheld(verdict, SHARED_LUCK)
    return replace(verdict, reason=verdict.reason + _lone_checkpoints(baseline, candidate))


def _with_luck(result: CandidateResult, paired: list[Pairs], problems: Normaliser, *, plain: bool) -> CandidateResult:
    """Say what taking luck out saved, and let the figures that lead to the estimate follow it."""
    rules = result.rules
    if not result.n or not has_luck(paired, rules):
        return result
    real = compare(problems.tasks(paired), rules)
    saving = (real.stderr / result.stderr) ** 2 if real.stderr and result.stderr else None
    result = replace(result, luck=LuckRemoved(real.mean_diff, real.stderr, saving))
    each = [problems.differences(pairs) for pairs in without_luck(paired, rules) if pairs.paired]
    if result.trace:
        result = replace(result, trace=_trace(each, len(result.trace.seeds)))
    if result.verdict == "inconclusive":
        result = replace(result, detectable=detectable_difference(result, each[0] if plain else None))
    return result


def _lone_checkpoints(baseline: Side, candidate: Side) -> str:
    sides = {"baseline": baseline, "candidate": candidate}
    lone = [name for name, side in sides.items() if side.trained and not side.several_runs]
    if len(lone) == 2:
        return " With one training run a side, this is about these two checkpoints only."
    return f" The {lone[0]} has one training run, so this is about that checkpoint only." if lone else ""


def compare_sides(
    baseline: Side, candidate: Side, problems: Normaliser, rules: Rules, no_sample: str | None
) -> CandidateResult:
    """Compare two sides. `no_sample` is why the seeds are no sample of a fixed size, which leaves only the mean."""
    paired = pair_up(baseline, candidate)
    each = [problems.differences(pairs) for pairs in paired] if all(pairs.paired for pairs in paired) else []
    every = joined(each) if each else np.empty(0)
    if no_sample:
        verdict = _mean_only(each, no_sample, rules)
    else:
        verdict = _unless_withheld(judge(baseline, candidate, paired, problems, rules), candidate, problems.source)
    result = CandidateResult(
        **vars(verdict),
        baseline=baseline.policy,
        candidate=candidate.policy,
        budget=candidate.budget,
        statistic=rules.aggregate,
        two_stderr=verdict.rule_of_thumb,
        missing_pairs=0 if problems.source.planned else sum(pairs.missing for pairs in paired),
    )
    plain = bool(each) and not problems.several and paired[0].plain
    if each:
        result = _with_differences(result, paired, each, every, problems, plain=plain, sampled=not no_sample)
    if verdict.verdict == "inconclusive":
        independent = plain and not paired[0].tied
        result = replace(result, detectable=detectable_difference(verdict, every if independent else None))
    if no_sample:
        return result
    return _with_improvement(_with_luck(result, paired, problems, plain=plain), paired, problems)


def _unless_withheld(verdict: Comparison, candidate: Side, source: Scores) -> Comparison:
    why = source.withheld or source.unjudged.get(candidate.policy)
    return _withheld(verdict, why) if why else verdict


def _withheld(verdict: Comparison, why: str) -> Comparison:
    return replace(verdict, verdict="withheld", reason=why, by_failures=False, can_win=False)


def _mean_only(each: list[Floats], reason: str, rules: Rules) -> Comparison:
    """The mean of the problems' mean differences."""
    scored = [own for own in map(finished, each) if len(own)]
    used = joined(scored) if scored else np.empty(0)
    return Comparison(
        n=len(used),
        mean_diff=moments(np.array([moments(own).mean for own in scored])).mean if scored else None,
        reason=reason,
        wins=int(np.count_nonzero(used > 0)),
        ties=int(np.count_nonzero(used == 0)),
        losses=int(np.count_nonzero(used < 0)),
        rules=rules,
    )


def _with_improvement(result: CandidateResult, paired: list[Pairs], problems: Normaliser) -> CandidateResult:
    if not problems.several or result.mean_diff is None:
        return result
    return replace(result, probability_of_improvement=improvement_of(paired, problems))


def _with_differences(
    result: CandidateResult,
    paired: list[Pairs],
    each: list[Floats],
    every: Floats,
    problems: Normaliser,
    *,
    plain: bool,
    sampled: bool,
) -> CandidateResult:
    """Describe the paired differences, which `each` has by problem and `every` has joined."""
    rules = result.rules
    old = new = every
    if plain:
        old = rules.fill(paired[0].baseline[0].scores)
        new = rules.fill(paired[0].candidate[0].scores)
    if summary := summarize(_pooled(each)):
        sample = _sample(every, old, new, plain) if problems.options.plots else None
        result = replace(result, quantiles=summary.quantiles, sample=sample)
    if problems.source.by:
        result = replace(result, groups=group_differences(paired, every, rules, intervals=plain and sampled))
    if result.paired:
        result = replace(result, trace=_trace(each, 200 if rules.family <= 20 else 25))
    return replace(
        result,
        variance_removed=variance_removed(old, new) if plain and sampled and not _counts_failures(result) else None,
        false_ties=0 if plain and rules.scale == "absolute" else sum(map(_false_ties, paired)),
        worst_seeds=_worst_cases(paired, each, problems),
    )


def _pooled(each: list[Floats]) -> Floats:
    return each[0] if len(each) == 1 else joined(evened(each) or each)


def _counts_failures(result: CandidateResult) -> bool:
    """Whether failures have widened the interval, which no figure about the scores alone describes."""
    return result.rules.scale == "relative" and result.candidate_only_failed + result.baseline_only_failed > 0


def _worst_cases(paired: list[Pairs], each: list[Floats], problems: Normaliser) -> list[Case]:
    worst = []
    for pairs, differences in zip(paired, each, strict=True):
        worst += cases(pairs, differences, worst_pairs(differences, _WORST).tolist(), problems)
    return sorted(worst, key=lambda case: case.difference or 0)[:_WORST]


def all_cases(baseline: Side, candidate: Side, problems: Normaliser, most: int) -> list[Case]:
    listed = []
    for match in pair_up(baseline, candidate):
        if match.paired:
            own = problems.differences(match)
            listed += cases(match, own, range(min(most, len(own))), problems)
    return listed


def cases(match: Pairs, differences: Floats, positions: Iterable[int], problems: Normaliser) -> list[Case]:
    source = problems.source
    found = []

    def worst_and_mean(runs: list[Series], at: int) -> tuple[Series, float | None]:
        scores = np.array([series.scores[at] for series in runs])
        return runs[int(np.argmin(source.rules.sign * scores))], _known(scores.mean())  # a failure is the least

    for at in positions:
        (new, score) = worst_and_mean(match.candidate, at)
        (old, other) = worst_and_mean(match.baseline, at)
        seed = at if new.seeds is None else int(new.seeds[at])
        outcome = new.status(at), score, old.status(at), other, _known(differences[at])
        found.append(Case(new.policy, new.budget, new.problem, seed, *outcome, source.replay(new, seed)))
    return found


def _known(value: float) -> float | None:
    return None if math.isnan(value) else float(value)


def _false_ties(match: Pairs) -> int:
    return sum(
        int(np.count_nonzero((old.scores == new.scores) & (old.remainders != new.remainders)))
        for old in match.baseline
        for new in match.candidate
        if match.paired and old.remainders is not None and new.remainders is not None
    )


def _trace(each: list[Floats], points: int) -> Trace | None:
    if len({len(own) for own in each}) != 1:
        return None
    seeds, means = running_mean(each[0] if len(each) == 1 else np.mean(each, axis=0), points)
    return Trace(seeds.tolist(), means.tolist())


def _sample(differences: Floats, old: Floats, new: Floats, plain: bool) -> Sample:
    used = finished(differences)
    low = float(used.min())
    high = float(used.max())
    if high - low <= _BINS and abs(low) < 2**40 and (used % 1 == 0).all():
        edges = np.arange(low - 0.5, high + 1)
    else:
        shares = np.linspace(0, 1, min(_BINS, max(8, math.isqrt(len(used)) * 2)) + 1)
        pad = 0 if high - low > 1e-9 * abs(low) else abs(low) / 10
        edges = (low - pad) * (1 - shares) + (high + pad) * shares
    kept = np.empty(0, np.intp)
    if plain:
        spaced = np.linspace(0, len(old) - 1, min(len(old), _SAMPLE)).astype(np.intp)
        kept = np.union1d(spaced, worst_pairs(differences, _WORST))
        kept = kept[np.isfinite(old[kept] + new[kept])]
    return Sample(edges.tolist(), np.histogram(used, edges)[0].tolist(), old[kept].tolist(), new[kept].tolist())
