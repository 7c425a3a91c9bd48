"""The report that every format renders. Its JSON has exactly these fields.

A positive difference always means that the candidate is better. Until a run is complete, means are over
the seeds that are finished without a hole, and every standard error, interval and bound is None.
"""

import json
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic_core import to_json

from pairsweep.orchestrator.report.match_model import MatchResult, RoundRobin
from pairsweep.orchestrator.scores.facts import Cause, NodeSpeed, Note, Shift
from pairsweep.stats.describe import Estimate
from pairsweep.stats.intervals import Interval
from pairsweep.stats.profiles import Profile
from pairsweep.stats.scores import Objective, Scale, Statistic
from pairsweep.stats.verdict import Comparison, Gate


@dataclass(frozen=True)
class Timing:
    mean_ms: float
    p50_ms: float
    p95_ms: float
    p99_ms: float
    max_ms: float
    deadline_ms: float | None
    # The least share of its deadline that a rollout left unused.
    headroom: float | None
    # Over the rollouts that finished.
    wall_over_cpu: float | None


@dataclass(frozen=True)
class Checkpoint:
    step: int | None
    path: str | None
    mean: float | None
    reward: float | None
    failed: int


@dataclass(frozen=True)
class TrainingRun:
    """`mean` and `step` are the last checkpoint's. `inflation` is how much better the best one looks."""

    training_run: str | None
    problem: str | None
    step: int | None
    mean: float | None
    reward: float | None
    best_step: int | None
    inflation: float | None
    checkpoints: list[Checkpoint]


@dataclass(frozen=True)
class Training:
    """The spread of the training runs' means, which is None over several problems."""

    runs: list[TrainingRun]
    median: float | None
    range: Interval | None
    iqm: float | None
    inflation: float | None


@dataclass(frozen=True)
class ProblemScore:
    """`interval` is of the raw `mean`. `median` and `range` are of the training runs' raw means."""

    problem: str | None
    n: int
    mean: float | None
    normalised: float | None
    interval: Interval | None = None
    training_runs: int = 1
    median: float | None = None
    range: Interval | None = None
    failed: int = 0


@dataclass(frozen=True)
class PolicyResult:
    """A policy under a budget: its last checkpoints, and normalised scores over several problems.

    Failures take `failure_score` if there is one, and are otherwise left out of the scores' figures.
    """

    policy: str
    budget: str | None
    n: int
    statuses: dict[str, int]
    failed: int
    failure_rate_bound: float | None = None
    mean: float | None = None
    interval: Interval | None = None
    median: float | None = None
    sd: float | None = None
    range: Interval | None = None
    worst_mean: float | None = None
    time: Timing | None = None
    # Means for a rollout.
    simulations: float | None = None
    transitions: float | None = None
    steps: float | None = None
    reward: float | None = None
    success_rate: float | None = None
    simulations_per_second: float | None = None
    # Totals, then maxima.
    unbudgeted_transitions: int | None = None
    invalid_actions: int | None = None
    late_decisions: int | None = None
    slowest_decision_ms: float | None = None
    peak_memory_mb: float | None = None
    # The share of the way from the random policy to the oracle.
    gap_closed: float | None = None
    training: Training | None = None
    problems: list[ProblemScore] = field(default_factory=list)
    aggregates: dict[str, Estimate] | None = None
    profile: Profile | None = None


@dataclass(frozen=True)
class Case:
    """One seed. Of several training runs it shows each side's worst status, and its mean score."""

    policy: str
    budget: str | None
    problem: str | None
    seed: int
    status: str
    score: float | None
    baseline_status: str
    baseline_score: float | None
    difference: float | None
    replay: str | None


@dataclass(frozen=True)
class Group:
    """The pairs that share a value, or a range of values, of a metric. The interval is not simultaneous."""

    label: str
    n: int
    mean_diff: float | None
    interval: Interval | None
    wins: int
    ties: int
    losses: int
    failed: int


@dataclass(frozen=True)
class Trace:
    """The running mean difference after so many seeds, in planned order."""

    seeds: list[int]
    mean_diff: list[float]


@dataclass(frozen=True)
class Sample:
    """What plots need, in a size that does not follow n."""

    edges: list[float]
    counts: list[int]
    baseline: list[float]
    candidate: list[float]


@dataclass(frozen=True)
class LuckRemoved:
    """The comparison with its luck left in, which would take `saving` times the rollouts for the same precision."""

    real_mean_diff: float | None
    real_stderr: float | None
    saving: float | None


@dataclass(frozen=True, kw_only=True, repr=False)
class CandidateResult(Comparison):
    """A candidate against the baseline under one budget, over all problems and training runs."""

    baseline: str
    candidate: str
    budget: str | None
    statistic: Statistic = "mean"
    two_stderr: Interval | None = None
    quantiles: dict[float, float] = field(default_factory=dict)
    variance_removed: float | None = None
    # With it, the estimate, its intervals and `trace` are of scores less their luck. The rest is of real scores.
    luck: LuckRemoved | None = None
    # In a match, a difference is the candidate's share of the points minus one half, and `n` counts pairs of games.
    match: MatchResult | None = None
    # For an inconclusive verdict: the true difference that this n would find four times in five.
    detectable: float | None = None
    probability_of_improvement: Estimate | None = None
    # Seeds that only one side has, and pairs of integers that differ but were compared as equal floats.
    missing_pairs: int = 0
    false_ties: int = 0
    worst_seeds: list[Case] = field(default_factory=list)
    groups: list[Group] = field(default_factory=list)
    trace: Trace | None = None
    sample: Sample | None = None


@dataclass(frozen=True)
class Leaderboard:
    """`tied` cannot be separated from `winner`, which comes first among them. `ranking` has all that can win."""

    budget: str | None
    winner: str | None
    tied: list[str]
    ranking: list[str]


@dataclass(frozen=True)
class BudgetStep:
    """What a policy gained from the next larger budget. Intervals are simultaneous over all steps."""

    policy: str
    smaller: str
    larger: str
    gain: float | None
    interval: Interval | None
    verdict: str


@dataclass(frozen=True)
class Gap:
    """A candidate on one seed set. `gap` is the first row's lead minus this row's, and None in the first row."""

    seed_set: str
    run: str
    candidate: str
    budget: str | None
    means: dict[str, float | None]
    lead: Estimate | None
    gap: Estimate | None


@dataclass(frozen=True, kw_only=True)
class Report:
    title: str
    run: str | None
    complete: bool
    planned: int | None
    finished: int
    planned_seeds: int | None
    seed_set: str | None
    holdout: Literal["fresh", "spent"] | None
    look: int | None
    conclusion: str = ""
    baseline: str
    metric: str
    objective: Objective
    scale: Scale
    alpha: float
    margin: float | None
    failure_score: float | None
    family: int
    # Why the whole report has no verdict.
    withheld: str | None
    normalised: bool
    policies: list[PolicyResult]
    comparisons: list[CandidateResult]
    # The random policy and the oracle, if other candidates stand beside them. They are in no
    # leaderboard, gate or family.
    yardsticks: list[str]
    leaderboards: list[Leaderboard]
    budget_steps: list[BudgetStep]
    by: str | None
    cases: list[Case]
    gaps: list[Gap]
    failures: list[Cause]
    notes: list[Note]
    retried: int
    nodes: list[NodeSpeed]
    reused: dict[str, str]
    environment: dict[str, Any]
    shifts: list[Shift] = field(default_factory=list)
    paper_bootstrap: bool = False
    # In a match `margin` is in Elo, a policy's `n` counts its games, and `failed` its forfeits.
    is_match: bool = False
    round_robins: list[RoundRobin] = field(default_factory=list)

    @property
    def score_name(self) -> str:
        return f"normalised {self.metric}" if self.normalised else self.metric

    @property
    def contenders(self) -> list[CandidateResult]:
        """The comparisons that the user is asking about: not those of the yardsticks."""
        return [result for result in self.comparisons if result.candidate not in self.yardsticks]

    def passes(self, gate: Gate) -> bool:
        """Whether every contender passes. A report without one passes nothing."""
        return bool(self.contenders) and all(result.passes(gate) for result in self.contenders)

    def to_json(self) -> str:
        """Strict JSON in ASCII. A figure that is not finite is null."""
        return json.dumps(json.loads(to_json(self, inf_nan_mode="null")), indent=1)


@dataclass(frozen=True)
class ReportOptions:
    # For the figures over several problems. `paper_bootstrap` gives them the intervals of Agarwal et al. (2021).
    resamples: int | None = None
    paper_bootstrap: bool = False
    # Also keep the histograms and samples that only plots need.
    plots: bool = False
