"""The keys of a sweep file, and the checks that need nothing but the file."""

import json
import math
import re
from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    FiniteFloat,
    StrictInt,
    field_validator,
    model_validator,
)

from pairsweep.orchestrator.sweep.batches import MAX_BATCH, check_batches
from pairsweep.orchestrator.sweep.matches import check_game, check_match
from pairsweep.orchestrator.sweep.search import MAX_SEARCHED, Search
from pairsweep.orchestrator.sweep.units import parse_budget, parse_bytes, parse_seconds
from pairsweep.orchestrator.text import listing
from pairsweep.workers.spec.job import Problem
from pairsweep.workers.spec.kinds import POLICY_KINDS
from pairsweep.workers.spec.text import suggestion
from pairsweep.workers.spec.words import split

MAX_SEEDS = 10**9
MAX_REDRAWS = 1000
MAX_SHIFTS = 1000
Seed = Annotated[StrictInt, Field(ge=0, lt=2**62)]


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _lower_case(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _text_for(parse: Callable[[str], object]) -> BeforeValidator:
    def check(value: Any) -> str:
        parse(str(value))
        return str(value)

    return BeforeValidator(check)


def _plain(params: dict[str, Any]) -> dict[str, Any]:
    try:
        return json.loads(json.dumps(params))
    except TypeError as error:
        raise ValueError(f"only text, numbers, booleans, lists and tables can be params ({error}).") from None


Params = Annotated[dict[str, Any], AfterValidator(_plain)]
Texts = Annotated[list[str], BeforeValidator(_as_list)]


class Schema(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, ser_json_inf_nan="constants", defer_build=True)


class SeedSet(Schema):
    """A range, a list of chosen seeds, or a file of cases. `params` override the problem's, as does each grid point."""

    start: Seed = 0
    count: Annotated[StrictInt, Field(le=MAX_SEEDS)] | None = None
    seeds: list[Seed] | None = None
    # Once the file is read, `seeds` lists the seeds of its cases.
    cases: str | None = None
    params: Params = {}
    grid: Annotated[dict[str, Annotated[list[Any], Field(min_length=1)]], AfterValidator(_plain)] = {}

    @model_validator(mode="before")
    @classmethod
    def _short_forms(cls, value: Any) -> Any:
        if isinstance(value, range) and value.step == 1:
            return {"start": value.start, "count": len(value)}
        if isinstance(value, list | tuple | range):
            return {"seeds": list(value)}
        return value if isinstance(value, dict | SeedSet) else {"count": value}

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.count is None) == (self.seeds is None and not self.cases):
            raise ValueError('give { start = 0, count = 200 }, a list of seeds, or { cases = "test.csv" }.')
        if self.count is not None and self.count < 1:
            raise ValueError(f"there must be at least 1 seed, not {self.count}.")
        if self.start + (self.count or 0) > 2**62:
            raise ValueError("every seed must be less than 2^62.")
        if self.seeds and len(set(self.seeds)) < len(self.seeds):
            ordered = sorted(self.seeds)
            twice = next(seed for index, seed in enumerate(ordered[1:]) if seed == ordered[index])
            raise ValueError(f"seed {twice} is listed twice.")
        return self

    @model_validator(mode="after")
    def _check_grid(self) -> Self:
        if both := self.params.keys() & self.grid.keys():
            raise ValueError(f'"{both.pop()}" is in both params and grid.')
        if (size := math.prod(map(len, self.grid.values()))) > MAX_SHIFTS:
            raise ValueError(f"its grid has {size:,} points. The limit is {MAX_SHIFTS:,}.")
        for name, values in self.grid.items():
            if len(set(map(str, values))) < len(values):
                raise ValueError(f'its grid lists a value of "{name}" twice.')
        return self

    def only(self, seeds: list[int]) -> "SeedSet":
        """The same set with just these seeds."""
        return self.model_copy(update={"start": 0, "count": None, "seeds": seeds})

    @property
    def values(self) -> range | list[int]:
        return range(self.start, self.start + (self.count or 0)) if self.seeds is None else self.seeds


def _check_line(key: str, line: str) -> None:
    try:
        split(line)
    except ValueError as error:
        raise ValueError(f"{key}: {error}") from None


class PolicyTable(Schema):
    rollout: str | None = None
    agent: str | None = None
    command: str | None = None
    params: Params = {}
    grid: dict[str, Annotated[list[Any], Field(min_length=1)]] = {}
    search: Search = {}
    checkpoints: str | None = None
    # Which checkpoints of each training run are played. By default all, but on a holdout the last.
    steps: Literal["all", "last"] | None = None
    rev: str | None = None
    # The name in `standings` of an earlier version, whose own files are played.
    version: str | None = None
    build: Texts = []
    cpus: Annotated[StrictInt, Field(ge=1)] = 1
    deterministic: bool = True
    batch: Annotated[StrictInt, Field(ge=1, le=MAX_BATCH)] | None = None
    wrappers: Texts = []
    normalize: bool = True
    # A bot's own budget, in place of the sweep's.
    budget: Annotated[str, _text_for(parse_budget)] | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if sum(bool(getattr(self, kind)) for kind in POLICY_KINDS) != 1:
            raise ValueError(f"give exactly one of {listing(list(POLICY_KINDS), len(POLICY_KINDS))}.")
        if self.rollout and ":" not in self.rollout:
            raise ValueError(f'"{self.rollout}" names no function. Write it like "policy.py:run".')
        if self.command:
            _check_line("command", self.command)
            if self.checkpoints:
                raise ValueError('a command cannot have checkpoints. Use grid = { model = [...] } and "{model}".')
        if self.rev and self.version:
            raise ValueError("give rev or version, not both.")
        if both := self.params.keys() & _plain(self.grid).keys():
            raise ValueError(f'"{both.pop()}" is in both params and grid.')
        return self

    @model_validator(mode="after")
    def _check_steps(self) -> Self:
        if self.steps and not self.checkpoints:
            raise ValueError("steps chooses among checkpoints, and it has none.")
        return self

    @model_validator(mode="after")
    def _check_search(self) -> Self:
        if both := self.search.keys() & self.grid.keys():
            raise ValueError(f'"{both.pop()}" is in both grid and search.')
        if len(self.search) > MAX_SEARCHED:
            raise ValueError(f"search has {len(self.search)} params. The limit is {MAX_SEARCHED}.")
        return self

    @property
    def kind(self) -> str:
        return next(kind for kind in POLICY_KINDS if getattr(self, kind))

    @property
    def target(self) -> str:
        return getattr(self, self.kind)


def _problem_keys(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    if isinstance(value.get("luck"), bool):
        raise ValueError("luck is the number of redraws of each step. Write luck = 16, or leave it out.")
    lists = [key for key in ("build", "invalid_scores", "invalid_exits") if value.get(key) is not None]
    return value | {key: _as_list(value[key]) for key in lists}


def _check_programs(problem: Problem) -> None:
    for key in ("generator", "scorer", "judge", "referee"):
        if (line := getattr(problem, key)) is not None:
            _check_line(key, line)
    if 0 in problem.invalid_exits:
        raise ValueError("invalid_exits: 0 is the status of success.")
    try:
        if problem.score_pattern is not None and not re.compile(problem.score_pattern).groups:
            raise ValueError("score_pattern needs a group around the number, like 'Score = (\\d+)'.")
    except re.error as error:
        raise ValueError(f"score_pattern is not a regular expression: {error}.") from None


def _check_luck(problem: Problem) -> None:
    if not 0 <= problem.luck <= MAX_REDRAWS:
        raise ValueError(f"luck is the number of redraws of each step, from 0 to {MAX_REDRAWS:,}, not {problem.luck}.")
    if problem.luck and not problem.traits.named_chance:
        raise ValueError("luck needs a simulator, whose steps can be redrawn.")
    if problem.luck and problem.score:
        raise ValueError("luck is taken out of the return, and `score` replaces the return. Remove one of them.")


def _check_problem(problem: Problem) -> Problem:
    if len(problem.declared_kinds) > 1:
        raise ValueError("give only one of: simulator; gymnasium; input, generator, scorer or judge; a game.")
    if not 0 < problem.discount <= 1:
        raise ValueError(f"discount must be above 0 and at most 1, not {problem.discount}.")
    if problem.max_steps is not None and problem.max_steps < 1:
        raise ValueError(f"max_steps must be at least 1, not {problem.max_steps}.")
    if problem.reference and problem.reference[0] == problem.reference[1]:
        raise ValueError("the two reference scores must differ.")
    _check_programs(problem)
    check_game(problem)
    _check_luck(problem)
    _plain(problem.params)
    return problem


ProblemTable = Annotated[Problem, BeforeValidator(_problem_keys), AfterValidator(_check_problem)]


class Sweep(Schema):
    objective: Annotated[Literal["max", "min"], BeforeValidator(_lower_case)] = "max"
    baseline: str
    seeds: dict[str, SeedSet]
    budgets: Annotated[list[Annotated[str, _text_for(parse_budget)]], BeforeValidator(_as_list)] = []
    grace: Annotated[FiniteFloat, Field(ge=0)] = 0.1
    deadline: Annotated[str, _text_for(parse_seconds)] | None = None
    memory_limit: Annotated[str, _text_for(parse_bytes)] | None = None
    margin: Annotated[FiniteFloat, Field(gt=0)] | None = None
    failure_score: FiniteFloat | None = None
    scale: Annotated[Literal["absolute", "relative", "log"], BeforeValidator(_lower_case)] = "absolute"
    alpha: Annotated[float, Field(gt=0, le=0.5)] = 0.05
    aggregate: Annotated[Literal["mean", "iqm"], BeforeValidator(_lower_case)] = "mean"
    ray: bool = True
    reuse: bool = False
    # In a match, whether every bot plays every other, and not only the baseline.
    round_robin: bool = False
    # The names of the values on an input's first line.
    features: Texts = []
    # More files to fingerprint and ship, and files not to ship, as glob patterns.
    files: Texts = []
    exclude: Texts = []
    packages: Texts = []
    problem: ProblemTable | None = None
    problems: dict[str, ProblemTable] = {}
    policies: Annotated[dict[str, PolicyTable], Field(min_length=1)]

    @model_validator(mode="before")
    @classmethod
    def _lift_features(cls, keys: Any) -> Any:
        """Takes `features` out of [problem], because naming its inputs' values makes no other problem of it."""
        if not (isinstance(keys, dict) and isinstance(keys.get("problem"), dict) and "features" in keys["problem"]):
            return keys
        if "features" in keys:
            raise ValueError("features: give it once, under [problem].")
        problem = dict(keys["problem"])
        return keys | {"features": problem.pop("features"), "problem": problem}

    @field_validator("features")
    @classmethod
    def _distinct_features(cls, names: list[str]) -> list[str]:
        if len(set(names)) < len(names):
            raise ValueError("one of them is listed twice.")
        return names

    @field_validator("seeds", mode="before")
    @classmethod
    def _one_set(cls, value: Any) -> Any:
        several = isinstance(value, dict) and not value.keys() & {"start", "count", "seeds", "params"}
        several = several and not isinstance(value.get("cases"), str)
        return value if several else {"tuning": value}

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.baseline not in self.policies:
            raise ValueError(f'baseline: no policy "{self.baseline}". {suggestion(self.baseline, self.policies)}')
        if self.policies[self.baseline].grid:
            raise ValueError(f"policies.{self.baseline}: the baseline cannot have a grid. Give it params.")
        if self.problem and self.problems:
            raise ValueError("give [problem] or several [problems.NAME], not both.")
        amounts = [(b.seconds, b.simulations, b.per_step) for b in map(parse_budget, self.budgets)]
        if len(set(amounts)) < len(amounts):
            raise ValueError("budgets: one of them is listed twice.")
        check_match(self)
        check_batches(self)
        for name, policy in self.policies.items():
            if not name.strip():
                raise ValueError("policies: a policy needs a name.")
            for problem in self.problems.values() or [self.problem or Problem()]:
                _check_fit(name, policy, problem)
        return self

    @model_validator(mode="after")
    def _check_aggregate(self) -> Self:
        if self.aggregate == "iqm" and not any(policy.checkpoints for policy in self.policies.values()):
            raise ValueError("aggregate: the IQM is taken over training runs, and no policy has checkpoints.")
        if self.aggregate == "iqm" and self.scale == "relative":
            raise ValueError('aggregate: the IQM needs the absolute or the log scale, not "relative".')
        return self

    @model_validator(mode="after")
    def _check_luck_rules(self) -> Self:
        if why := self.against_luck:
            for problem in self.problems.values() or [self.problem or Problem()]:
                if problem.luck:
                    raise ValueError(f"luck: {why}")
        return self

    @property
    def against_luck(self) -> str | None:
        """Why luck cannot be taken out of this sweep's comparisons, if it cannot."""
        if self.scale != "absolute":
            return f'taking it out would bias scale = "{self.scale}". Remove one of them.'
        if self.aggregate != "mean":
            return f'taking it out would bias aggregate = "{self.aggregate}". Remove one of them.'
        for name, policy in self.policies.items():
            if not POLICY_KINDS[policy.kind].plays_in_world:
                return f"policies.{name} plays its own episodes, so their steps cannot be redrawn. Make it an agent."
        return None


def _check_fit(name: str, policy: PolicyTable, problem: Problem) -> None:
    traits = POLICY_KINDS[policy.kind]
    if traits.plays_in_world and not problem.traits.has_world:
        raise ValueError(f"policies.{name}: an agent needs [problem] with simulator or gymnasium.")
    if traits.runs_in_child and problem.traits.has_world:
        raise ValueError(f"policies.{name}: a command cannot play a simulator or a Gymnasium environment.")
    if traits.runs_in_child and problem.discount != 1:
        raise ValueError(f"policies.{name}: a command's score has no steps to discount. Remove `discount`.")
