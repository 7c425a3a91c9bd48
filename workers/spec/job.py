"""Everything a slot needs to know about a run. The sweep file and `plan.json` are made of the same types."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from pairsweep.workers.spec.cases import Cases
from pairsweep.workers.spec.kinds import (
    POLICY_KINDS,
    PROBLEM_KINDS,
    PROBLEM_TARGETS,
    UNDECLARED,
    PolicyKind,
    ProblemKind,
)
from pairsweep.workers.spec.layout import Layout

# The metrics that `Problem.luck` adds to a row: the luck in its score, and the CPU time that measuring it took.
LUCK = "luck"
LUCK_MS = "luck_ms"
USUAL_REDRAWS = 16
# No sweep can name a seed this large.
OWN_SEEDS = 2**62
# How the target of a Stable-Baselines3 agent begins. The name of its algorithm follows.
SB3 = "sb3:"


@dataclass(frozen=True)
class Budget:
    """What a policy is told it may spend: `seconds` or `simulations`, over a rollout or on each step."""

    text: str
    seconds: float | None = None
    simulations: int | None = None
    per_step: bool = False
    grace: float = 0.1


@dataclass(frozen=True)
class Problem:
    """The world that agents and commands are scored in. Paths are relative to the sweep's folder."""

    name: str | None = None
    params: dict[str, Any] = field(default_factory=dict)
    # The raw scores that normalise to 0 and 1, when a sweep has several problems.
    reference: tuple[float, float] | None = None

    simulator: str | None = None
    gymnasium: str | None = None
    discount: float = 1.0
    max_steps: int | None = None
    # The true goal: a key of the last `info`, or "file.py:function" of the episode.
    score: str | None = None
    invalid_action: Literal["end", "replace"] = "end"
    # How often each real step is redrawn, to take its luck out of comparisons. 0 is never.
    luck: int = 0

    input: str | None = None
    generator: str | None = None
    scorer: str | None = None
    judge: str | None = None
    score_pattern: str | None = None
    # The scores that mean "invalid answer". None takes the contests' convention.
    invalid_scores: tuple[float, ...] | None = None
    # The exit statuses with which a scorer or judge rejects an answer.
    invalid_exits: tuple[int, ...] = ()
    keep_output: Literal["failures", "all", "none"] = "failures"
    build: tuple[str, ...] = ()

    game: str | None = None
    openspiel: str | None = None
    pettingzoo: str | None = None
    referee: str | None = None
    # A file with an opening on each line, and the random moves that follow it or stand for it.
    openings: str | None = None
    opening_moves: int = 0

    @property
    def declared_kinds(self) -> list[ProblemKind]:
        """The kinds whose keys it has. A valid problem has at most one."""
        return [kind for kind in PROBLEM_KINDS if any(getattr(self, key) for key in kind.keys)]

    @property
    def traits(self) -> ProblemKind:
        return next(iter(self.declared_kinds), UNDECLARED)

    @property
    def declaration(self) -> list[str]:
        """The values of the keys that declare its kind: its world, or its programs."""
        return [getattr(self, key) for key in self.traits.keys if getattr(self, key)]

    @property
    def targets(self) -> list[str]:
        """The values that may name Python code."""
        return [getattr(self, key) for key in PROBLEM_TARGETS if getattr(self, key)]

    @property
    def place(self) -> str:
        """Its table in the sweep file."""
        return f"problems.{self.name}" if self.name else "problem"


@dataclass(frozen=True)
class Policy:
    """One thing that can be run: a policy of the sweep, at one grid point and one checkpoint."""

    name: str
    # A key of `POLICY_KINDS`.
    kind: str
    target: str
    params: dict[str, Any] = field(default_factory=dict)
    # Where `target` is resolved and runs, relative to the sweep's folder. A revision has its own.
    folder: str = "."
    commit: str | None = None
    build: tuple[str, ...] = ()
    cpus: int = 1
    deterministic: bool = True
    # The name in the sweep file, when `name` is one of its grid points.
    grid: str | None = None
    # With a checkpoint, `target` loads it: target(path, **params) returns the agent or rollout function.
    checkpoint: str | None = None
    training_run: str | None = None
    training_step: int | None = None
    # The table of the only problem that it plays, where each problem has checkpoints of its own.
    trained_on: str | None = None
    # A bot's own budget, in place of the sweep's.
    budget: Budget | None = None
    # How many seeds it plays in one call, if its table says so.
    batch: int | None = None
    # Functions that it puts around a Gymnasium environment, the innermost first.
    wrappers: tuple[str, ...] = ()
    # Whether a model that was trained on normalised observations must be given its statistics.
    normalize: bool = True

    @property
    def traits(self) -> PolicyKind:
        return POLICY_KINDS[self.kind]

    @property
    def lineage(self) -> tuple[str, str | None, str | None]:
        """What the checkpoints of one training run have in common."""
        return self.name, self.trained_on, self.training_run

    @property
    def built_in(self) -> str | None:
        """The name of the built-in agent that it is, such as "random"."""
        return self.target if self.traits.plays_in_world and ":" not in self.target else None

    @property
    def guides(self) -> dict[str, str]:
        """The params by which a built-in search names the user's functions."""
        named = {name: self.params.get(name) for name in ("playout", "value") if self.built_in in ("uct", "pomcp")}
        return {name: target for name, target in named.items() if isinstance(target, str) and ":" in target}

    @property
    def is_yardstick(self) -> bool:
        """Whether it only marks an end of the scale, so that nobody means to ship it."""
        return self.built_in in ("random", "oracle")

    @property
    def place(self) -> str:
        """Its table in the sweep file."""
        return f"policies.{self.grid or self.name}"


@dataclass(frozen=True)
class Lane:
    """A policy on a problem under a budget. Each lane has one task for every seed."""

    policy: Policy
    problem: Problem
    budget: Budget | None
    deadline: float
    # In a match: whom it plays, and whether it sits first (0) or second (1).
    opponent: Policy | None = None
    seat: int | None = None
    # The seeds in each of its cohorts, or None if it plays one rollout at a time.
    batch: int | None = None
    # Whether to check that a score does not depend on the rest of its cohort.
    checked: bool = False

    @property
    def timed(self) -> bool:
        return self.budget is not None and self.budget.seconds is not None


@dataclass(frozen=True)
class Job:
    lanes: tuple[Lane, ...]
    layout: Layout
    seed_set: str
    # An absolute path on this node. `folder`, `search_path` and the keys below are relative to it.
    project: str
    folder: str
    memory_limit: int | None = None
    objective: Literal["max", "min"] = "max"
    # Sources and executables as they were when the plan was frozen.
    frozen: dict[str, bytes] = field(default_factory=dict)
    # Files too large to carry, such as checkpoints, with the SHA-256 that they must still have.
    watched: dict[str, str] = field(default_factory=dict)
    # The frozen files that the command lines of each table of the sweep lead to.
    named: dict[str, list[str]] = field(default_factory=dict)
    # On a cluster's node, the files and folders that programs would find on the driver, and cannot here.
    unshipped: tuple[str, ...] = ()
    frozen_at: float = float("inf")
    search_path: tuple[str, ...] = ()
    # A folder of extra packages on this node.
    site: str | None = None
    # Where on this node policies note what they touch: see code/journal.py. Only a run's driver sets it.
    journal: str | None = None
    cases: Cases = field(default_factory=dict)

    @property
    def home(self) -> Path:
        """The sweep's folder."""
        return Path(self.project, self.folder)

    def absolute(self, name: str) -> str:
        return os.path.normpath(os.path.join(self.project, name))

    @property
    def is_match(self) -> bool:
        """Either all of a job's lanes play games, or none does."""
        return self.lanes[0].opponent is not None

    @property
    def cpus(self) -> int:
        """The CPUs of one slot. Any slot may be given any block."""
        return max(lane.policy.cpus for lane in self.lanes)
