"""What a report says of matches beyond its verdicts: games, Elo, seats, forfeits and round robins."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pairsweep.orchestrator.report.match_model import MatchResult
from pairsweep.orchestrator.report.model import CandidateResult, Case, PolicyResult, Report
from pairsweep.orchestrator.report.policies import count_side
from pairsweep.orchestrator.report.round_robins import leaders_by_rating, round_robins
from pairsweep.orchestrator.scores.matches import Encounter
from pairsweep.orchestrator.scores.model import Scores, Series
from pairsweep.orchestrator.scores.sides import Side, gather, run_scores
from pairsweep.stats.compare import compare
from pairsweep.stats.describe import Estimate
from pairsweep.stats.designs import TaskScores
from pairsweep.stats.elo import in_elo, in_normalized_elo, pentanomial
from pairsweep.stats.logistic import EVEN
from pairsweep.stats.scores import Rules


def with_matches(report: Report, source: Scores, encounters: Sequence[Encounter], *, sampled: bool) -> Report:
    """Complete the report of a match's pair scores from its lanes, which `source` has."""
    sides = gather(source.series, source.baseline)
    last = {id(series) for side in sides for series in side.headline}
    played = [one for one in encounters if id(one.first) in last and id(one.rivals[0]) in last]
    direct: dict[tuple[str, str | None], list[Encounter]] = {}
    for one in played:
        if one.opponent == source.baseline:
            direct.setdefault((one.first.policy, one.first.budget), []).append(one)
    scored = {(policy.policy, policy.budget): policy for policy in report.policies}
    tables = round_robins(played, source, sampled=sampled)
    return replace(
        report,
        is_match=True,
        policies=[_bot(side, scored[side.policy, side.budget], source, sampled=sampled) for side in sides],
        comparisons=[_with_games(r, direct[r.candidate, r.budget], sampled=sampled) for r in report.comparisons],
        round_robins=tables,
        leaderboards=[leaders_by_rating(board, tables) for board in report.leaderboards],
    )


def _bot(side: Side, scored: PolicyResult, source: Scores, *, sampled: bool) -> PolicyResult:
    """A bot's own games, forfeits and times. A candidate's mean is its score against the baseline."""
    counted = count_side(side, source.rules, intervals=sampled)
    if side.policy == source.baseline:
        return counted
    return replace(counted, mean=scored.mean, training=scored.training, problems=scored.problems)


def _with_games(result: CandidateResult, encounters: list[Encounter], *, sampled: bool) -> CandidateResult:
    return replace(
        result,
        match=_match(result, encounters, sampled=sampled),
        variance_removed=None,
        probability_of_improvement=None,
        worst_seeds=list(map(_against_rival, result.worst_seeds)),
    )


def _against_rival(case: Case) -> Case:
    return replace(case, baseline_score=None if case.score is None else 1 - case.score)


def _match(result: CandidateResult, encounters: list[Encounter], *, sampled: bool) -> MatchResult | None:
    if result.mean_diff is None:
        return None
    games = np.concatenate([one.results for one in encounters])
    pairs = games.mean(axis=1)
    lead = Estimate(result.mean_diff, result.interval)
    seat = _first_seat(encounters, result.rules.alpha, sampled=sampled)
    return MatchResult(
        wins=int(np.count_nonzero(games == 1)),
        draws=int(np.count_nonzero(games == EVEN)),
        losses=int(np.count_nonzero(games == 0)),
        pentanomial=pentanomial(pairs),
        score=_as_score(lead),
        elo=in_elo(lead),
        normalized_elo=in_normalized_elo(lead, float(pairs.var())),
        first_seat_score=_as_score(seat),
        first_seat_elo=in_elo(seat),
        forfeits=sum(int(one.forfeits[0].sum()) for one in encounters),
        baseline_forfeits=sum(int(one.forfeits[1].sum()) for one in encounters),
        repeated_pairs=sum(int(one.repeats.sum()) for one in encounters),
    )


def _as_score(lead: Estimate) -> Estimate:
    return Estimate(EVEN + lead.value, lead.interval and (EVEN + lead.interval[0], EVEN + lead.interval[1]))


def _first_seat(encounters: list[Encounter], alpha: float, *, sampled: bool) -> Estimate:
    """The lead of whoever sits first, judged as a bot's is."""
    problems: dict[str | None, list[Series]] = {}
    for one in encounters:
        if len(one.results):
            seated = one.scored((one.results[:, 0] + 1 - one.results[:, 1]) / 2)
            problems.setdefault(seated.problem, []).append(seated)
    tasks = [TaskScores.against_even(run_scores(runs)) for runs in problems.values()]
    found = compare(tasks, Rules(alpha=alpha, match=True))
    return Estimate(found.mean_diff or 0.0, found.interval if sampled else None)
