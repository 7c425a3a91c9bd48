"""What a fresh run needs to detect a difference, by the method that will give its verdict."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from pairsweep.stats.clustered import Lead, by_seed, lead_of, paired_differences
from pairsweep.stats.designs import Design, TaskScores, design_of, ties_of
from pairsweep.stats.estimate import estimate, plain_pairs
from pairsweep.stats.failures import find_failures
from pairsweep.stats.flat import tie_allowance, unseen_share
from pairsweep.stats.intervals import t_quantile
from pairsweep.stats.logistic import EVEN
from pairsweep.stats.luck import Luck, half_width, satterthwaite, total_stderr
from pairsweep.stats.repeats import has_repeats, without_repeats
from pairsweep.stats.scores import Floats, Rules, finished, oriented
from pairsweep.stats.size import MAX_SEEDS, TOO_MANY, sample_size
from pairsweep.stats.tasks import contrasts_of
from pairsweep.stats.verdict import Comparison

MAX_TRAINING_RUNS = 10**6
# Seeds are cheap beside training runs, so they get little of the variance that the difference can bear.
_SEEDS_SHARE = 0.15
# A fresh run's scores can spread more than the pilot's.
_GAP_CAUTION = 1.5


@dataclass(frozen=True)
class Needs:
    seeds: int
    # For each side that has several. None without them.
    training_runs: int | None
    # The pilot's seeds that gave a difference, and those that failures or repeated games left without one.
    pilot: int
    pilot_failed: int
    # The chance that one side's failures, as frequent as in the pilot, withhold the verdict.
    withheld: float


def find_needs(
    tasks: Sequence[TaskScores],
    rules: Rules,
    difference: float,
    power: float,
    together: Callable[[int], int] | None = None,
) -> Needs:
    """Size a run from a pilot with shared seeds. Raises ValueError if the pilot cannot say.

    If some seeds share luck, `together` gives how many would in a run of so many.
    """
    design = design_of(tasks)
    planned = max(len(run.scores) for task in tasks for run in task.runs)
    if has_repeats(tasks):
        tasks = _mostly_distinct(tasks)
    found = estimate(tasks, design, rules)
    differences = _differences(tasks, design, rules)
    if len(differences) < 2:
        raise ValueError(f"the pilot needs at least 2 usable pairs, and has {len(differences)}")
    runs = None
    if rules.match and design is not Design.CROSSED:
        seeds = _for_match(differences, difference, power, rules)
    elif found.identical and found.interval and not found.step:
        gap = found.interval[1] / unseen_share(len(differences), rules.level)
        seeds = _seeds_for_allowance(_GAP_CAUTION * gap, difference, rules)
    elif design is Design.CROSSED:
        lead = lead_of(contrasts_of(tasks, rules), rules)
        seeds, runs = _with_training_runs(lead, abs(difference), power, rules.level)
        if together:  # its luck was counted in cohorts
            seeds = _seeds_of_cohorts(seeds, _tied_size(tasks), together)
    else:
        seeds = _plain(found, differences, difference, power)
        if together:
            luck = _split_luck(found, differences, _tied_size(tasks))
            seeds = _with_ties(seeds, luck, together, abs(difference), power, rules)
    tried = max(len(differences), planned)
    seeds = math.ceil(seeds * tried / len(differences))
    if seeds > MAX_SEEDS:
        raise ValueError(TOO_MANY)
    withheld = _withheld(tasks, design, rules, difference, seeds / tried)
    return Needs(seeds, runs, len(differences), tried - len(differences), withheld)


def noise_of(tasks: Sequence[TaskScores], rules: Rules) -> float:
    """How wide the pilot's interval is, to find the comparison that needs the most. -1 without one."""
    interval = estimate(tasks, design_of(tasks), rules).interval
    return interval[1] - interval[0] if interval else -1


def _differences(tasks: Sequence[TaskScores], design: Design, rules: Rules) -> Floats:
    if design is Design.PAIRS:
        return finished(oriented(*plain_pairs(tasks[0]), rules))
    each = paired_differences(contrasts_of(tasks, rules))
    return by_seed(each) if each else np.empty(0)


def _seeds_for_allowance(gap: float, difference: float, rules: Rules) -> int:
    """The seeds after which unseen ones that differ by `gap` could not add up to `difference`."""
    return max(2, math.ceil(min(float(ndtri(rules.level / 2)) ** 2 * gap / abs(difference), MAX_SEEDS + 1)))


def _mostly_distinct(tasks: Sequence[TaskScores]) -> list[TaskScores]:
    """A match's pilot without its repeats. Where they are the most, further seeds would mostly add more of them."""
    repeats = np.concatenate([run.repeats for task in tasks for run in task.runs if run.repeats is not None])
    if repeats.mean() > 0.5:
        count = f"{repeats.sum():,} of the pilot's {len(repeats):,} pairs"
        raise ValueError(f"{count} repeat a game, so more seeds would add little. Set opening_moves or openings")
    return without_repeats(tasks)


def _for_match(leads: Floats, difference: float, power: float, rules: Rules) -> int:
    """A lopsided pilot varies less than a closer match will, so it is given the variance that it lacks."""
    seeds = _seeds_for_allowance(_GAP_CAUTION * EVEN, difference, rules)
    if (extra := (leads.mean() ** 2 - difference**2) / 2) > 0:
        either_way = np.concatenate([leads, -leads])
        leads = either_way * math.sqrt(leads.var() + extra) / either_way.std()
    if not leads.std():
        return seeds
    return max(seeds, sample_size(leads, difference, power=power, alpha=rules.alpha, family=rules.family).n)


def _plain(found: Comparison, differences: Floats, difference: float, power: float) -> int:
    rules = found.rules
    two_valued = found.step is not None and abs(difference) <= found.step
    step = found.step if found.step and two_valued else 1
    size = sample_size(
        differences / step, difference / step, binary=two_valued, power=power, alpha=rules.alpha, family=rules.family
    )
    if two_valued:
        return size.n
    gap = tie_allowance(differences, rules.level) / unseen_share(len(differences), rules.level)
    return max(size.n, _seeds_for_allowance(_GAP_CAUTION * gap, difference, rules))


def _tied_size(tasks: Sequence[TaskScores]) -> int:
    return max(ties.size for task in tasks for ties in ties_of(task.runs))


def _seeds_of_cohorts(cohorts: int, size: int, together: Callable[[int], int]) -> int:
    """The seeds that make so many cohorts, each at least as large as the pilot's, which had `size`."""
    seeds = cohorts * size
    while seeds <= MAX_SEEDS and math.ceil(seeds / together(seeds)) < cohorts:
        seeds += 1 + seeds // 100
    return seeds


def _split_luck(found: Comparison, differences: Floats, size: int) -> tuple[float, float]:
    """The variance that a cohort of `size` shares, and that of each seed."""
    if found.stderr is None:
        raise ValueError("its seeds share luck, and too few batches of them were played to show how much")
    each = float(differences.var(ddof=1))
    if size == 1:  # nothing shows that any of it is a seed's own
        return each, 0.0
    of_cohort = found.stderr**2 * len(differences) / size
    shared = min(max((size * of_cohort - each) / (size - 1), 0), each)
    return shared, each - shared


def _with_ties(
    seeds: int, luck: tuple[float, float], together: Callable[[int], int], difference: float, power: float, rules: Rules
) -> int:
    """At least `seeds`, and enough cohorts for the luck that each one shares."""
    shared, own = luck
    while seeds <= MAX_SEEDS:
        cohorts = math.ceil(seeds / together(seeds))
        errors = t_quantile(cohorts - 1, rules.level) + t_quantile(cohorts - 1, 2 * (1 - power))
        if errors * math.sqrt(shared / cohorts + own / seeds) <= difference:
            break
        seeds += 1 + seeds // 100
    return seeds


def _with_training_runs(lead: Lead, difference: float, power: float, level: float) -> tuple[int, int]:
    """The seeds and the training runs a side. The seeds are at least the pilot's, whose noise is in its runs' means."""
    if not total_stderr(lead.sources) or not lead.seeds or not lead.runs:
        raise ValueError("the pilot's differences are all equal, so it shows no noise: use more seeds")
    # Guessing low loses more power than guessing high gains, so add half a standard error to the runs' spread.
    caution = 1 + 1 / math.sqrt(8 * satterthwaite(lead.runs))
    pilot = lead.seeds[0]
    bearable = difference / float(ndtri(power) - ndtri(level / 2))
    growth = max(1, min(pilot.stderr / bearable, MAX_SEEDS) ** 2 / _SEEDS_SHARE)
    seeds = math.ceil(pilot.n * growth)
    had = min(source.n for source in lead.runs)

    def detectable(runs: int) -> float:
        sources = [Luck(own.stderr * caution * math.sqrt(own.n / runs), runs - 1, runs) for own in lead.runs]
        # Fewer training runs average less noise out of each seed.
        sources.append(replace(pilot.times(math.sqrt(max(1, had / runs) / growth)), df=seeds - 1))
        return half_width(sources, level) + t_quantile(satterthwaite(sources), 2 * (1 - power)) * total_stderr(sources)

    runs = 2
    while detectable(runs) > difference:
        runs += 1 + runs // 100
        if runs > MAX_TRAINING_RUNS:
            raise ValueError(f"that difference needs over {MAX_TRAINING_RUNS:,} training runs: choose a larger one")
    return seeds, runs


def _withheld(tasks: Sequence[TaskScores], design: Design, rules: Rules, difference: float, growth: float) -> float:
    """The chance that a run `growth` times as long as the pilot has a failure that helps the side that leads."""
    failures = find_failures(tasks, design, rules)
    if failures.rewarded:
        return 1.0
    helping = failures.candidate_only if difference > 0 else failures.baseline_only
    return -math.expm1(-helping * growth) if failures.left_out and helping else 0.0
