"""What `plan.json` holds."""

import os
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from pairsweep.orchestrator.sweep.batches import cohort_size
from pairsweep.orchestrator.sweep.schema import Schema, SeedSet, Sweep
from pairsweep.orchestrator.sweep.units import parse_bytes
from pairsweep.workers.spec.cases import Cases
from pairsweep.workers.spec.job import Budget, Job, Lane, Policy, Problem
from pairsweep.workers.spec.layout import Layout

FORMAT = 2


class LaneKey(NamedTuple):
    """A lane, by its indices into the plan's policies, problems and budgets."""

    policy: int
    problem: int
    budget: int
    deadline: float
    # In a match: the policy that it plays, and its own seat.
    opponent: int | None = None
    seat: int | None = None


class Tasks(Schema):
    """Everything that will be run, and in what order."""

    seed_set: str
    seeds: SeedSet
    policies: list[Policy]
    problems: list[Problem]
    budgets: list[Budget | None]
    lane_keys: list[LaneKey]
    # For each stage, the number of lanes in each of its blocks.
    stages: list[list[int]]
    # For each lane, the baseline's lane that it is compared with. `pair_lanes` has the rule.
    pairings: list[int | None]
    # What each seed stands for, if the set is a file of cases.
    cases: Cases = {}
    # Whether batches are checked for shared luck. A search needs no interval, and older runs keep their cohorts.
    checks_batches: bool = False

    @cached_property
    def lanes(self) -> tuple[Lane, ...]:
        return tuple(map(self._lane, self.lane_keys))

    def _lane(self, key: LaneKey) -> Lane:
        policy = self.policies[key.policy]
        opponent = None if key.opponent is None else self.policies[key.opponent]
        budget = policy.budget or self.budgets[key.budget]
        batch = cohort_size(policy, budget, len(self.seeds.values))
        problem = self.problems[key.problem]
        return Lane(policy, problem, budget, key.deadline, opponent, key.seat, batch, self.checks_batches)

    @property
    def is_match(self) -> bool:
        return self.problems[0].traits.is_match

    @cached_property
    def layout(self) -> Layout:
        timed = [lane.timed for lane in self.lanes]
        return Layout(self.seeds.values, self.stages, timed, [lane.batch or 0 for lane in self.lanes])


class Code(Schema):
    """Fingerprints of the user's files. Paths are relative to `project`, the folder that holds them all."""

    project: str
    # The same folder as seen from the run's, for when both have moved.
    project_from_run: str = ""
    folder: str
    # SHA-256 by path: of the files that the run keeps a copy of in `code/`, and of those that it only checks.
    frozen: dict[str, str] = {}
    watched: dict[str, str] = {}
    # The frozen files that a build step made. The run has its own copies, so a rebuild changes nothing.
    built: list[str] = []
    # The frozen files that the command lines of each table of the sweep lead to.
    named: dict[str, list[str]] = {}
    search_path: list[str] = []
    # A digest of each environment variable that the driver had, but for those of its session.
    variables: dict[str, str] = {}
    # Those of them that are in a policy's digest.
    settings: list[str] = []
    # The identity of each of the plan's policies and problems, and the version of identity.py that made them.
    policies: list[str] = []
    problems: list[str] = []
    identity: int = 1
    # The files in each problem's identity: its own, and those of `files`. Older plans do not say.
    problem_files: list[list[str]] = []
    shared: list[str] = []
    # The commands that name none of the user's files, so that their identities say nothing of their code.
    opaque: list[str] = []

    @property
    def home(self) -> Path:
        """The sweep's folder."""
        return Path(os.path.normpath(os.path.join(self.project, self.folder)))


class Environment(Schema):
    pairsweep: str
    python: str
    system: str
    architecture: str
    cpu_model: str
    node: str
    # None when a cluster's size decides.
    workers: int | None
    pool: Literal["local", "cluster", "none"]
    packages: dict[str, str]
    git_commit: str | None = None
    git_dirty: bool | None = None


class Look(Schema):
    """What the ledger knew of these seeds when the plan was frozen."""

    number: int = 1
    holdout: Literal["fresh", "spent"] | None = None
    # Why the holdout is spent, and how to take fresh seeds.
    reason: str | None = None
    # The run that first had this plan. If it finished, a digest of its scores, and its verdict in words.
    reproduces: str | None = None
    first_scores: str | None = None
    first_verdict: str | None = None


class Origin(Schema):
    """What the policies of one table are made of. `files` are keys of the plan's `frozen` or `watched`."""

    files: list[str]
    commit: str | None = None
    # Whether its sources differ from that commit's.
    edited: bool = False


class Copied(Schema):
    """Rollouts that are copied from an earlier run, whose path is from the sweep's folder."""

    run: str
    id: str
    # For each of this plan's lanes, the lane there.
    lanes: dict[int, int]
    # Ranges, each with its first and its last seed.
    seeds: list[tuple[int, int]]


class Tuning(Schema):
    """What a tuning run searches, and within what. With no limit, the user's own optimiser chooses its rounds."""

    policy: str
    rollouts: int | None = None
    seconds: float | None = None


class Plan(Schema):
    format: int = FORMAT
    id: str
    created: float
    # The sweep file's name in the sweep's folder. `compare` and the Python API have none.
    sweep_file: str | None
    sweep: Sweep
    tasks: Tasks
    code: Code
    environment: Environment
    look: Look = Look.model_construct()
    # The run whose winner this one confirms.
    confirms: str | None = None
    # In a match, the digests of the games seen before this holdout. Playing them again confirms nothing.
    seen_games: list[str] = []
    # For each policy whose rollouts were copied instead of run, the run that they came from.
    reused: dict[str, str] = {}
    copies: list[Copied] = []
    # For each of those policies, the seeds that are played again to see whether it repeats itself.
    rechecks: dict[str, list[int]] = {}
    # Whether the copied rollouts ran beside those that they are paired with.
    copied_together: bool = False
    # The reused policies that are already known not to repeat themselves.
    clocked: list[str] = []
    # Whether its earlier versions must repeat their stored scores before there is a verdict.
    checks_versions: bool = False
    # What the user said of this version, and what `--against` made the baseline.
    note: str | None = None
    against: str | None = None
    # By the name of a policy's table.
    origins: dict[str, Origin] = {}
    # A tuning run's `tasks` are never run. They stand for those of its rounds: see `plan/rounds.py`.
    tuning: Tuning | None = None

    @property
    def planned(self) -> int:
        return self.tasks.layout.total

    def job(self, frozen: dict[str, bytes], project: Path | None = None) -> Job:
        limit = self.sweep.memory_limit
        return Job(
            lanes=self.tasks.lanes,
            layout=self.tasks.layout,
            seed_set=self.tasks.seed_set,
            project=str(project or self.code.project),
            folder=self.code.folder,
            memory_limit=parse_bytes(limit) if limit else None,
            frozen=frozen,
            watched=self.code.watched,
            named=self.code.named,
            frozen_at=self.created,
            search_path=tuple(self.code.search_path),
            objective=self.sweep.objective,
            cases=self.tasks.cases,
        )
