"""The result of a comparison."""

from dataclasses import dataclass
from typing import Literal

from pairsweep.stats.intervals import Interval
from pairsweep.stats.scores import Rules

Verdict = Literal["better", "worse", "inconclusive", "equivalent", "withheld"]
Gate = Literal["better", "no-worse"]
Method = Literal["hull", "tango", "sign", "welch", "newcombe", "crossed", "none"]


@dataclass(frozen=True, repr=False)
class Comparison:
    """A candidate against a baseline. A positive difference always means that the candidate is better.

    Figures are plain finite numbers, or None where the data give none. `dataclasses.replace` with
    verdict="withheld" closes the gates too.
    """

    n: int
    """Pairs used. Without pairs, the units (scores or training runs) of the smaller side."""
    mean_diff: float | None = None
    stderr: float | None = None
    t_interval: Interval | None = None
    interval: Interval | None = None
    """The interval that the verdict is read from, simultaneous over the family."""
    method: Method = "none"
    verdict: Verdict = "withheld"
    reason: str = ""
    """Whole sentences, which call the two sides "the candidate" and "the baseline"."""
    tasks: int = 1
    """The tasks on which both sides have a score."""
    wins: int = 0
    ties: int = 0
    losses: int = 0
    paired: bool = True
    """False when the sides share no seeds; wins, ties and losses are then 0."""
    binary: bool = False
    """Every score is 0 or 1."""
    step: float | None = None
    """For paired scores with two values, the size of every win and loss."""
    identical: bool = False
    """Every difference is zero, up to rounding."""
    candidate_only_failed: int = 0
    """Seeds that the candidate failed and the baseline finished. Without pairs, all its failures."""
    baseline_only_failed: int = 0
    failure_interval: Interval | None = None
    """On the candidate's failure rate minus the baseline's, when failures were left out of the estimate."""
    overturn: float | None = None
    """The mean difference on the seeds that one side failed which would bring the estimate to zero."""
    limited_by: Literal["seeds", "scores", "training runs"] = "seeds"
    """The source of luck that does most to widen the interval."""
    by_failures: bool = False
    """The verdict is `better` or `worse` because of the failure rates, and not of `interval`."""
    can_win: bool = False
    """Whether the estimate is sound enough for the candidate to win a grid."""
    rules: Rules = Rules()  # noqa: RUF009 (frozen)

    @property
    def rule_of_thumb(self) -> Interval | None:
        """Mean ± 2 standard errors. No verdict is read from it."""
        if self.mean_diff is None or not self.stderr:
            return None
        return self.mean_diff - 2 * self.stderr, self.mean_diff + 2 * self.stderr

    def passes(self, gate: Gate) -> bool:
        """Whether the gate is passed. A withheld verdict passes none, and `no-worse` needs a margin."""
        if gate == "better":
            return self.verdict == "better"
        if gate != "no-worse":
            raise ValueError(f'gate must be "better" or "no-worse", not {gate!r}')
        if self.rules.tolerance is None:
            raise ValueError('the gate "no-worse" needs a margin: the largest loss that does not matter')
        if self.verdict in ("withheld", "worse") or self.interval is None:
            return False
        return self.verdict == "better" or self.interval[0] > -self.rules.tolerance

    def __str__(self) -> str:
        figure = "no estimate" if self.mean_diff is None else f"{self.mean_diff:+.4g}"
        if self.interval:
            figure += f" [{self.interval[0]:+.4g}, {self.interval[1]:+.4g}]"
        return f"{self.verdict}: {figure}, n = {self.n}. {self.reason}"

    def __repr__(self) -> str:
        shown = ("verdict", "n", "mean_diff", "stderr", "interval", "method", "reason")
        return f"Comparison({', '.join(f'{name}={getattr(self, name)!r}' for name in shown)})"
