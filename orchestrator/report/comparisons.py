"""A candidate against the baseline: the verdict, and the differences behind it."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.report.groups import group_differences
from pairsweep.orchestrator.report.model import CandidateResult, Case, Sample, Trace
from pairsweep.orchestrator.report.normaliser import Normaliser
from pairsweep.orchestrator.scores.model import Series
from pairsweep.orchestrator.scores.sides import Pairs, Side, joined, matches
from pairsweep.stats.describe import running_mean, summarize, variance_removed, worst_pairs
from pairsweep.stats.paired import compare_pairs
from pairsweep.stats.scores import Floats, Rules, finished
from pairsweep.stats.size import detectable_difference
from pairsweep.stats.training import compare_training_runs
from pairsweep.stats.verdict import Comparison

_WORST = 5
_SAMPLE = 1500
_BINS = 40


def judge(baseline: Side, candidate: Side, found: Sequence[Pairs], problems: Normaliser, rules: Rules) -> Comparison:
    """The verdict, by the method that suits what the two sides share."""
    if not found or not all(len(series.scores) for match in found for series in match.baseline + match.candidate):
        return Comparison(0, reason="The two sides have no scores to compare.", rules=rules)
    if problems.several:
        return problems.compare(found, rules)
    match = found[0]
    if match.plain and not (baseline.trained or candidate.trained):
        return compare_pairs(*match.scores(rules), rules)
    old, new = (
        [series.scores for series in runs] if side.trained else runs[0].scores
        for side, runs in ((baseline, match.baseline), (candidate, match.candidate))
    )
    try:
        return compare_training_runs(old, new, shared_seeds=match.paired, **vars(rules))
    except ValueError as error:
        raise BadInput(f"{candidate.policy} against {baseline.policy}: {error}.") from None


def compare_sides(
    baseline: Side, candidate: Side, problems: Normaliser, rules: Rules, no_sample: str | None
) -> CandidateResult:
    """`no_sample` is why the seeds are no sample of a fixed size, which leaves only the mean difference."""
    source, found = problems.source, matches(baseline, candidate)
    paired = bool(found) and all(match.paired for match in found)
    each = [_differences(match, problems, rules) for match in found] if paired else []
    every = joined(each) if each else np.empty(0)
    summary = summarize(every)
    if no_sample:
        wins, ties, losses = (int(np.count_nonzero(flags)) for flags in (every > 0, every == 0, every < 0))
        mean, n = (summary.mean, summary.n) if summary else (None, 0)
        verdict = Comparison(n, mean, reason=no_sample, wins=wins, ties=ties, losses=losses, rules=rules)
    else:
        verdict = judge(baseline, candidate, found, problems, rules)
    if source.withheld and not no_sample:
        verdict = replace(verdict, verdict="withheld", reason=source.withheld, can_win=False)

    plain = paired and not problems.several and found[0].plain
    overall = problems.several and verdict.mean_diff is not None and not no_sample
    old, new = (rules.fill(own[0].scores) for own in (found[0].baseline, found[0].candidate)) if plain else (every,) * 2
    worst = [
        case
        for match, own in zip(found, each, strict=False)
        for case in cases(match, own, worst_pairs(own, _WORST).tolist(), problems)
    ]
    inconclusive = verdict.verdict == "inconclusive"
    return CandidateResult(
        **vars(verdict),
        baseline=baseline.policy,
        candidate=candidate.policy,
        budget=candidate.budget,
        statistic="iqm" if overall and not verdict.paired else "mean",
        two_stderr=verdict.rule_of_thumb,
        quantiles=summary.quantiles if summary else {},
        variance_removed=variance_removed(old, new) if plain and not no_sample else None,
        detectable=detectable_difference(verdict, every if plain else None) if inconclusive else None,
        probability_of_improvement=problems.improvement(found) if overall else None,
        missing_pairs=0 if source.planned else sum(match.missing for match in found),
        false_ties=0 if plain and rules.scale == "absolute" else sum(map(_false_ties, found)),
        worst_seeds=sorted(worst, key=lambda case: case.difference or 0)[:_WORST],
        groups=group_differences(found, every, rules, plain and not no_sample) if source.by and paired else [],
        trace=_trace(each, 200 if rules.family <= 20 else 25) if verdict.paired else None,
        sample=_sample(every, old, new, plain) if problems.options.plots and summary else None,
    )


def all_cases(baseline: Side, candidate: Side, problems: Normaliser, most: int) -> list[Case]:
    listed = []
    for match in matches(baseline, candidate):
        if match.paired:
            own = _differences(match, problems, problems.source.rules)
            listed += cases(match, own, range(min(most, len(own))), problems)
    return listed


def cases(match: Pairs, differences: Floats, positions: Iterable[int], problems: Normaliser) -> list[Case]:
    source, found = problems.source, []

    def worst_and_mean(runs: list[Series], at: int) -> tuple[Series, float | None]:
        scores = np.array([series.scores[at] for series in runs])
        return runs[int(np.argmin(source.rules.sign * scores))], _known(scores.mean())  # a failure is the least

    for at in positions:
        (new, score), (old, other) = worst_and_mean(match.candidate, at), worst_and_mean(match.baseline, at)
        seed = at if new.seeds is None else int(new.seeds[at])
        outcome = new.status(at), score, old.status(at), other, _known(differences[at])
        found.append(Case(new.policy, new.budget, new.problem, seed, *outcome, source.replay(new, seed)))
    return found


def _known(value: float) -> float | None:
    return None if math.isnan(value) else float(value)


def _differences(match: Pairs, problems: Normaliser, rules: Rules) -> Floats:
    differences, span = match.differences(rules), problems.span(match.candidate[0].problem)
    return differences if span == 1 else differences / span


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
    low, high = float(used.min()), float(used.max())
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
