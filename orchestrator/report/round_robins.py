"""The cross-table and ratings of a round robin."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from pairsweep.orchestrator.report.match_model import Rating, RoundRobin, Upset
from pairsweep.orchestrator.report.model import Leaderboard
from pairsweep.orchestrator.scores.matches import Encounter
from pairsweep.orchestrator.scores.model import Scores, Series
from pairsweep.stats.compare import compare
from pairsweep.stats.describe import Estimate
from pairsweep.stats.designs import RunScores, TaskScores
from pairsweep.stats.logistic import EVEN
from pairsweep.stats.ratings import Meeting, Ratings, cycles, rate
from pairsweep.stats.scores import Rules

Leads = dict[tuple[int, int], Estimate]


def round_robins(encounters: Sequence[Encounter], source: Scores, *, sampled: bool) -> list[RoundRobin]:
    """One for each problem and budget on which candidates met each other, once every meeting has begun."""
    settings: dict[tuple[str | None, str | None], list[Encounter]] = {}
    for one in encounters:
        settings.setdefault((one.first.problem, one.first.budget), []).append(one)
    return [
        _round_robin(own, source, sampled=sampled)
        for own in settings.values()
        if any(one.opponent != source.baseline for one in own) and all(len(one.results) for one in own)
    ]


def leaders_by_rating(board: Leaderboard, tables: Sequence[RoundRobin]) -> Leaderboard:
    """Rank by mean rating. Those whom the best is not shown to beat in all their meetings are tied with it."""
    own = [table for table in tables if table.budget == board.budget]
    if not own or not board.ranking:
        return board
    ratings: dict[str, list[Rating]] = {}
    for table in own:
        for rating in table.ratings:
            ratings.setdefault(rating.policy, []).append(rating)
    ranking = sorted(board.ranking, key=lambda name: -sum(r.elo.value for r in ratings[name]) / len(ratings[name]))
    beaten = set.intersection(*(set(rating.beats) for rating in ratings[ranking[0]]))
    tied = [name for name in ranking if not beaten >= {rating.bot for rating in ratings[name]}]
    return replace(board, winner=ranking[0], tied=tied, ranking=ranking)


def _round_robin(encounters: list[Encounter], source: Scores, *, sampled: bool) -> RoundRobin:
    bots = _entrants(encounters, source.baseline)
    number = {key: index for index, key in enumerate(bots)}
    count = min(len(one.results) for one in encounters)
    meetings = [
        Meeting(number[_key(one.first)], number[_key(one.rivals[0])], one.results[:count], one.repeats[:count])
        for one in encounters
    ]
    alpha = source.rules.alpha
    fitted = rate(meetings, alpha / (len(bots) - 1))
    leads = _leads(meetings, Rules(alpha=alpha, family=len(meetings), match=True), sampled=sampled)
    beats = {pair for pair, lead in leads.items() if lead.interval and lead.interval[0] > 0}
    names = list(bots.values())
    ratings = [
        Rating(
            bot=names[bot],
            policy=policy,
            elo=fitted.bots[bot] if sampled else Estimate(fitted.bots[bot].value, None),
            scores={names[other]: EVEN + lead.value for (own, other), lead in leads.items() if own == bot},
            beats=[names[loser] for winner, loser in sorted(beats) if winner == bot],
        )
        for bot, (policy, _) in enumerate(bots)
    ]
    return RoundRobin(
        problem=encounters[0].first.problem,
        budget=encounters[0].first.budget,
        ratings=sorted(ratings, key=lambda rating: -rating.elo.value),
        first_seat_elo=fitted.first_seat,
        cycles=[[names[bot] for bot in circle] for circle in cycles(beats)],
        upsets=list(_upsets(leads, fitted, names)),
    )


def _key(series: Series) -> tuple[str, str | None]:
    return series.policy, series.training_run


def _entrants(encounters: list[Encounter], baseline: str) -> dict[tuple[str, str | None], str]:
    """The name of each bot, the baseline first. Each training run of a policy is a bot."""
    keys = dict.fromkeys(_key(series) for one in encounters for series in (one.rivals[0], one.first))
    runs = Counter(policy for policy, _ in keys)
    ordered = sorted(keys, key=lambda key: key[0] != baseline)
    return {(policy, run): policy if runs[policy] == 1 else f"{policy} ({run})" for policy, run in ordered}


def _leads(meetings: list[Meeting], rules: Rules, *, sampled: bool) -> Leads:
    """Each bot's lead over each other one."""
    leads = {}
    for meeting in meetings:
        pairs = RunScores(meeting.results.mean(axis=1), range(len(meeting.results)), repeats=meeting.repeats)
        found = compare([TaskScores.against_even([pairs])], rules)
        value = found.mean_diff or 0.0
        interval = found.interval if sampled else None
        leads[meeting.bot, meeting.opponent] = Estimate(value, interval)
        leads[meeting.opponent, meeting.bot] = Estimate(-value, interval and (-interval[1], -interval[0]))
    return leads


def _upsets(leads: Leads, fitted: Ratings, names: list[str]) -> Iterator[Upset]:
    for (bot, other), lead in leads.items():
        predicted = fitted.expected_lead(bot, other)
        if lead.interval and lead.interval[0] > predicted:
            yield Upset(names[bot], names[other], EVEN + lead.value, EVEN + predicted)
