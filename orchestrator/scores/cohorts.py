"""What batches mean for a verdict: intervals take seeds to be independent, and one call could tie them together."""

from collections.abc import Sequence

from pairsweep.orchestrator.scores.sides import Pairs
from pairsweep.stats.cohorts import vary_by_cohort
from pairsweep.stats.scores import Rules

SHARED_LUCK = (
    "The difference varies from batch to batch by more than its seeds explain, so a batch's seeds share luck and the "
    "interval is too narrow. Draw separately for each row, or take out `batch`."
)


def share_luck(paired: Sequence[Pairs], rules: Rules) -> bool:
    """Whether the scores show shared luck that the check of the first batch did not, such as a rare event."""
    for pairs in paired:
        sizes = {series.cohort for series in pairs.baseline + pairs.candidate if series.cohort}
        if pairs.paired and not pairs.tied and any(vary_by_cohort(pairs.differences(rules), size) for size in sizes):
            return True
    return False
