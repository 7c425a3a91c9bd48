"""The estimator of each design."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pairsweep.stats.clustered import estimate_clustered
from pairsweep.stats.designs import Design, TaskScores, seeds_of, ties_of
from pairsweep.stats.elo import estimate_match, possible
from pairsweep.stats.keys import number
from pairsweep.stats.paired import estimate_pairs
from pairsweep.stats.repeats import TOO_FEW_GAMES, each_keeps_a_seed, has_repeats, not_narrowed, without_repeats
from pairsweep.stats.scores import Floats, Rules
from pairsweep.stats.tasks import contrasts_of
from pairsweep.stats.verdict import Comparison

_TOO_FEW_COHORTS = "The seeds of a batch may share luck, so an interval needs several batches. Lower `batch`."


# Scores near the limits of floating point give figures that are not finite, and so no interval.
@np.errstate(all="ignore")
def estimate(tasks: Sequence[TaskScores], design: Design, rules: Rules) -> Comparison:
    """The difference and its interval, without a verdict."""
    found = _by_design(tasks, design, rules)
    if has_repeats(tasks):
        once = without_repeats(tasks)
        distinct = _by_design(once, design, rules) if each_keeps_a_seed(once) else Comparison(0)
        found = not_narrowed(found, distinct, TOO_FEW_GAMES)
    return replace(found, interval=possible(found.interval)) if rules.match else found


def _by_design(tasks: Sequence[TaskScores], design: Design, rules: Rules) -> Comparison:
    if design is Design.PAIRS and rules.match:
        even, scores = plain_pairs(tasks[0])
        return estimate_match(scores - even, rules)
    if design is Design.PAIRS:
        found = estimate_pairs(*plain_pairs(tasks[0]), rules)
        if not ties_of(tasks[0].runs):
            return found
        by_cohort = estimate_clustered(contrasts_of(tasks, rules), Design.TASK_PAIRS, rules)
        return not_narrowed(found, by_cohort, _TOO_FEW_COHORTS)
    contrasts = contrasts_of(tasks, rules)
    found = estimate_clustered(contrasts, design, rules)
    return replace(found, tasks=len(contrasts.tasks))


def plain_pairs(task: TaskScores) -> tuple[Floats, Floats]:
    """The baseline's and the candidate's score on each seed that both have."""
    old, new = task.on_shared_seeds().runs
    numbering = number(seeds_of([old, new]))
    if numbering.alike:
        return old.scores, new.scores
    old_order, new_order = (np.argsort(np.asarray(places)) for places in numbering.places)
    return old.scores[old_order], new.scores[new_order]
