"""Is this the same policy, problem and limits? Only this module decides.

A policy's and a problem's digests are computed when the plan is frozen, and stored in it. What policies,
seed sets and runs are called plays no part. Digests of different versions are never equal.
"""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from pairsweep.orchestrator.plan.model import Plan
from pairsweep.workers.spec.job import Policy, Problem
from pairsweep.workers.spec.kinds import MATCH_KEYS
from pairsweep.workers.spec.matches import rival
from pairsweep.workers.spec.targets import target_file
from pairsweep.workers.spec.variables import is_setting
from pairsweep.workers.spec.words import input_path

# Raise this in a release whose digests cover anything else.
VERSION = 2
MAX_INPUTS = 200_000

# The SHA-256 of files, by absolute path.
Contents = Mapping[str, str]


class LaneId(NamedTuple):
    """Lanes with equal ids give the same rollout on a seed, given the same input and machine."""

    policy: str
    problem: str
    # Seconds, simulations, and whether they are for each step.
    budget: tuple[float | None, int | None, bool] | None
    grace: float | None
    deadline: float
    memory_limit: str | None
    # In a match: its seat, and a digest of the bot across the board with that bot's limits.
    seat: int | None = None
    opponent: str | None = None

    @property
    def without_limits(self) -> str:
        """A digest of what is played and what it may spend. Ledgers hold digests of scores by this."""
        table = () if self.opponent is None else (self.seat, self.opponent)
        return digest(self.policy, self.problem, self.budget, *table)


def digest(*parts: Any) -> str:
    """A short digest of anything that JSON can hold."""
    return _long_digest(*parts)[:12]


def policy_digest(policy: Policy, objective: str, home: Path, used: Contents, shared: str, variables: Contents) -> str:
    """Digest a policy from the files and variables that it uses, and the `files_digest` of the files given to all.

    The file that it names counts by content, and the others by content and by their path from that file. So
    a copy or a revision of the same code is the same policy, and two policies that share files are not.
    """
    folder = home / policy.folder
    entry = target_file(policy.target) if policy.traits.imports_python else None
    others = dict(used)
    start: Any = policy.target
    if entry:
        path = os.path.normpath(folder / entry)
        start = others.pop(path, entry), policy.target.removeprefix(entry)
        folder = Path(path).parent
    elif not used:
        start = policy.target, policy.commit  # no file tells one revision from another
    checkpoint = []
    if policy.checkpoint:
        root = Path(os.path.normpath(home / policy.checkpoint))
        checkpoint = _placed({path: others.pop(path) for path in used if Path(path).is_relative_to(root)}, root)
    settings: tuple[Any, ...] = policy.kind, policy.params, policy.cpus, policy.deterministic, objective
    if policy.budget:
        settings += (policy.budget.seconds, policy.budget.simulations, policy.budget.per_step)
    if policy.batch or policy.wrappers or not policy.normalize:
        settings += ({"batch": policy.batch, "wrappers": policy.wrappers, "normalize": policy.normalize},)
    return _long_digest(VERSION, settings, start, checkpoint, _placed(others, folder), shared, dict(variables))


def files_digest(files: Contents, home: Path) -> str:
    return _long_digest(_placed(files, home))


def problem_digest(problem: Problem, objective: str, home: Path, used: Contents, shared: str) -> str:
    """Digest a problem from the files that it `used`. A seed's input is not among them: see `input_digests`."""
    keys = problem_keys(problem) | {"name": None, "keep_output": None}
    return _long_digest(VERSION, keys, objective, _placed(used, home), shared)


def problem_settings(plan: Plan, problem: Problem) -> str:
    """Digest all of a problem but its files. Unlike `problem_digest`, it can be had for a plan of any release."""
    keys = problem_keys(problem) | {"name": None, "keep_output": None}
    # Format 1 took Topcoder's 0 for a failure, and ignored an environment's own record of its rewards.
    is_scored_otherwise = "-exec" in (problem.judge or "") or ":" in (problem.gymnasium or "")
    sweep = plan.sweep
    # Policies that score themselves share a problem if they share a sweep file.
    home = None if problem.declaration else plan.sweep_file
    return digest(keys, sweep.objective, sweep.files, home, is_scored_otherwise and plan.code.identity == 1)


def problem_keys(problem: Problem) -> dict[str, Any]:
    """A problem's keys for a digest. Those of matches count only where they are set, so stored digests stay."""
    return {key: value for key, value in asdict(problem).items() if value or key not in MATCH_KEYS}


def lane_ids(plan: Plan) -> list[LaneId]:
    ids = []
    for key in plan.tasks.lane_keys:
        budget = plan.tasks.policies[key.policy].budget or plan.tasks.budgets[key.budget]
        ids.append(
            LaneId(
                policy=plan.code.policies[key.policy],
                problem=plan.code.problems[key.problem],
                budget=(budget.seconds, budget.simulations, budget.per_step) if budget else None,
                grace=budget.grace if budget else None,
                deadline=key.deadline,
                memory_limit=plan.sweep.memory_limit,
                seat=key.seat,
            )
        )
    if plan.tasks.is_match:
        return [own._replace(opponent=digest(ids[rival(lane)])) for lane, own in enumerate(ids)]
    return ids


def input_digests(plan: Plan, problem: Problem, seeds: Sequence[int]) -> list[str | None]:
    """The content of each seed's input file as the plan recorded it, or None where it recorded none."""
    if not problem.input:
        return []
    code = plan.code
    contents = {os.path.join(code.project, name): content for name, content in (code.frozen | code.watched).items()}
    home = str(code.home)
    return [contents.get(input_path(problem, home, seed)) for seed in seeds[:MAX_INPUTS]]


def planned_inputs(plan: Plan) -> list[str]:
    """For each problem, a digest of which of the plan's seeds has which input."""
    seeds = plan.tasks.seeds.values[:MAX_INPUTS]
    return [digest(input_digests(plan, problem, sorted(seeds))) for problem in plan.tasks.problems]


def sides_digest(plan: Plan) -> str:
    """A digest of the baseline and of the set of candidates."""
    sides = _by_name(zip(plan.tasks.policies, plan.code.policies, strict=True))
    return digest(sides.pop(plan.sweep.baseline), sorted(sides.values()))


def headline_digests(plan: Plan) -> dict[str, list[str]]:
    """By policy, the digests of what a verdict is about: the last checkpoint of each training run."""
    policies = zip(plan.tasks.policies, plan.code.policies, strict=True)
    last = {policy.lineage: (policy, identity) for policy, identity in policies}
    return _by_name(last.values())


def files_from_home(plan: Plan, files: dict[str, str]) -> dict[str, str]:
    """The same digests, by path from the sweep's folder, which unlike the project's is the same for every plan."""
    project = plan.code.project
    home = plan.code.home
    return {os.path.relpath(os.path.join(project, name), home): content for name, content in files.items()}


def changes(old: Plan, new: Plan) -> list[str]:
    """Say in words what `new` would run otherwise than `old` did, on the same seeds. It may have fewer policies.

    Equal digests prove that nothing changed. Unequal ones may come from the policies that were left out, or
    from another version of this module, so then the files and settings are compared themselves.
    """
    before = _by_checkpoint(old)
    after = _by_checkpoint(new)
    differing = [key for key in after if before[key].digest != after[key].digest]
    if not differing and old.code.problems == new.code.problems and planned_inputs(old) == planned_inputs(new):
        return []
    said = _changed_files(old, new) + changed_variables(old, new.code.variables, new.code.settings)
    said += {f"{key[0]} has other settings" for key in differing if before[key].policy != after[key].policy}
    if old.tasks.problems != new.tasks.problems:
        said.append("the problem has other settings")
    return said


def changed_variables(plan: Plan, now: Mapping[str, str], others: Iterable[str] = ()) -> list[str]:
    """Say which of a plan's settings, or of these `others`, have another digest `now`."""
    names = sorted(filter(is_setting, {*plan.code.settings, *others}))
    return [f"${name} changed" for name in names if plan.code.variables.get(name) != now.get(name)]


class _Identified(NamedTuple):
    policy: Policy
    digest: str


def _by_checkpoint(plan: Plan) -> dict[tuple[str, str | None], _Identified]:
    policies = map(_Identified, plan.tasks.policies, plan.code.policies)
    return {(one.policy.name, one.policy.checkpoint): one for one in policies}


def _changed_files(old: Plan, new: Plan) -> list[str]:
    before = files_from_home(old, old.code.frozen | old.code.watched)
    after = files_from_home(new, new.code.frozen | new.code.watched)
    changed = [f"{name} changed" for name in after if name in before and before[name] != after[name]]
    return changed + [f"{name} is new" for name in after if name not in before and name.endswith(".py")]


def _long_digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def _placed(files: Contents, folder: Path) -> list[tuple[str, str]]:
    return sorted((os.path.relpath(path, folder), content) for path, content in files.items())


def _by_name(policies: Iterable[tuple[Policy, str]]) -> dict[str, list[str]]:
    sides: dict[str, list[str]] = {}
    for policy, identity in policies:
        sides.setdefault(policy.name, []).append(identity)
    return {name: sorted(identities) for name, identities in sides.items()}
