"""What batches mean for a verdict: intervals take seeds to be independent, and one call could tie them together."""

import math
from collections.abc import Sequence

from pairsweep.orchestrator.scores.sides import Pairs
from pairsweep.stats.cohorts import vary_by_cohort
from pairsweep.stats.scores import Rules
from pairsweep.workers.spec.layout import FEW_COHORTS

SHARED_LUCK = (
    "The difference varies from batch to batch by more than its seeds explain, so a batch's seeds share luck and the "
    "interval may be too narrow. Draw separately for each row, or take out `batch`."
)


def share_luck(paired: Sequence[Pairs], rules: Rules) -> bool:
    """Whether the scores show shared luck that the check of the first batches did not."""
    for pairs in paired:
        sizes = _sizes_to_test(pairs) if pairs.paired else ()
        if any(vary_by_cohort(pairs.differences(rules), size, suspect=pairs.tied) for size in sizes):
            return True
    return False


def _sizes_to_test(pairs: Pairs) -> set[int]:
    every = pairs.baseline + pairs.candidate
    passed = [(series, series.cohort) for series in every if series.cohort and not series.ties]
    if not pairs.tied:
        return {size for series, size in passed if not series.cases}
    # Where one side's seeds do share luck, the other may have passed its check by chance, in too few calls to tell.
    if any(math.ceil(len(series.scores) / size) < FEW_COHORTS for series, size in passed):
        return {ties.size for series in every for ties in series.ties}
    return set()
