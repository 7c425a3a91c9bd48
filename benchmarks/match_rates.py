"""Simulated matches, for the tables "matches" and "ratings" of error_rates.py."""

import numpy as np
from scipy.special import expit

from pairsweep.orchestrator.report.build import build_report
from pairsweep.orchestrator.scores.imported.matches import as_match_lanes
from pairsweep.orchestrator.scores.model import Scores, Series
from pairsweep.stats.logistic import ELO_PER_LOGIT
from pairsweep.stats.scores import Rules

# Each game's first-seat advantage in Elo, its share of draws, and how many different pairs it allows.
GAMES = {
    "even seats": (0, 0.0, None),
    "first seat +400 Elo": (400, 0.0, None),
    "90% draws": (50, 0.9, None),
    "deterministic, 12 openings": (100, 0.1, 12),
    "deterministic, 100 openings": (100, 0.1, 100),
}


def meeting(rng, names, elo, game, openings):
    """The four lanes of two bots, of which the first is stronger by `elo`."""
    seat, draws, variety = GAMES[game]
    shape = variety or len(openings), 2
    wins = rng.random(shape) < expit((elo + np.array([seat, -seat])) / ELO_PER_LOGIT)
    first, second = np.where(rng.random(shape) < draws, 0.5, wins)[openings].T
    lanes = zip((*names, *names[::-1]), (first, 1 - first, 1 - second, second), strict=True)
    games = np.c_[openings + 1]
    return [Series(name, scores, range(len(openings)), games=games, courses=games) for name, scores in lanes]


def report_of(rng, elos, game, n):
    variety = GAMES[game][2]
    openings = rng.integers(variety, size=n) if variety else np.arange(n)
    lanes = []
    for bot in range(len(elos)):
        for other in range(bot):
            lanes += meeting(rng, (str(bot), str(other)), elos[bot] - elos[other], game, openings)
    return build_report(Scores(as_match_lanes(lanes, range(len(lanes))), "0", Rules(match=True)))


def false_verdicts(game, trials):
    """How often two equal bots get a verdict, at 10, 50 and 500 pairs."""
    rng = np.random.default_rng(0)
    return [
        np.mean([report_of(rng, [0, 0], game, n).comparisons[0].verdict != "inconclusive" for _ in range(trials)])
        for n in (10, 50, 500)
    ]


def rating_rates(game, n, trials):
    """How often all three ratings of four bots are covered, and how often their results are called a misfit."""
    rng = np.random.default_rng(0)
    elos = [0, 80, -150, 200]
    covered = misfit = 0
    for _ in range(trials):
        [table] = report_of(rng, elos, game, n).round_robins
        spans = [(rating.elo.interval, elos[int(rating.bot)]) for rating in table.ratings if rating.bot != "0"]
        covered += all(low < truth < high for (low, high), truth in spans)
        misfit += bool(table.cycles or table.upsets)
    return covered / trials, misfit / trials
