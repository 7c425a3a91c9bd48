"""The best candidate of a grid, and those that cannot be told from it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from pairsweep.stats.compare import compare_pairs
from pairsweep.stats.scores import ScoresLike, as_pairs
from pairsweep.stats.verdict import Comparison


@dataclass(frozen=True)
class Leaders:
    """Positions among the candidates."""

    best: int | None
    """The highest mean difference among those that can win; None if none can."""
    tied: tuple[int, ...]
    """Those that can win and cannot be separated from the best: itself first, then by mean difference."""


def ranking(comparisons: Sequence[Comparison]) -> list[int]:
    """The positions of the candidates that can win, the best first."""
    eligible = [index for index, comparison in enumerate(comparisons) if comparison.can_win]
    return sorted(eligible, key=lambda index: -(comparisons[index].mean_diff or 0))


def find_leaders(scores: Sequence[ScoresLike], comparisons: Sequence[Comparison]) -> Leaders:
    """Find the leaders from each candidate's scores, on the same seeds, and its comparison with the baseline.

    The best is chosen after the fact, so the tests are simultaneous over every pair of candidates: equal
    candidates are separated with a chance of at most alpha. `scores` may load each array on demand.
    """
    if len(scores) != len(comparisons):
        raise ValueError(f"there are scores for {len(scores)} candidates, but {len(comparisons)} comparisons")
    eligible = ranking(comparisons)
    if not eligible:
        return Leaders(None, ())
    best, *others = eligible
    pairs = max(1, len(scores) * (len(scores) - 1) // 2)
    rules = replace(comparisons[best].rules, margin=None, family=pairs)
    lead = scores[best]
    tied = [i for i in others if compare_pairs(*as_pairs(lead, scores[i]), rules).verdict != "worse"]
    return Leaders(best, (best, *tied))
