"""What makes two looks the same plan, the same code or the same problem. Names of policies, sets and runs never do."""

import hashlib
import json
import os
from collections.abc import Iterable
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pairsweep.orchestrator.plan.model import Plan
from pairsweep.orchestrator.plan.seeds import spans_of
from pairsweep.orchestrator.store.ledger import Entry
from pairsweep.workers.spec.job import Policy, Problem
from pairsweep.workers.spec.targets import target_file

_NAMED = 3
_MOST_MARKS = 24


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:12]


def run_name(path: Path, home: Path) -> str:
    """A run as the ledger names it, which says nothing about this machine."""
    path, home = path.resolve(), home.resolve()
    name = str(path.relative_to(home)) if path.is_relative_to(home) else path.name
    return name.encode(errors="replace").decode()


def describe_look(plan: Plan, run: str) -> Entry:
    sweep, tasks = plan.sweep, plan.tasks
    candidates = list(dict.fromkeys(p.name for p in tasks.policies if p.name != sweep.baseline))
    seeds, code, problems = spans_of(tasks.seeds), code_digest(plan), sorted(plan.code.problems)
    budgets = sorted(digest(asdict(budget) | {"text": None}) for budget in tasks.budgets if budget)
    limits = sorted({key.deadline for key in tasks.lane_keys}), sweep.memory_limit
    rules = sweep.objective, sweep.margin, sweep.failure_score, sweep.scale, sweep.alpha
    # The digest of a contest's problem covers its inputs, which differ between seed sets.
    simulated = all(problem.simulator or problem.gymnasium for problem in tasks.problems)
    return Entry(
        id=plan.id,
        time=datetime.fromtimestamp(plan.created, UTC),
        run=run,
        sweep=plan.sweep_file,
        seed_set=tasks.seed_set,
        seeds=seeds,
        holdout=plan.look.holdout,
        baseline=sweep.baseline,
        candidates=candidates[:_NAMED],
        candidate_count=len(candidates),
        repeatable=not any(lane.timed or not lane.policy.deterministic for lane in tasks.lanes),
        plan=digest(code, problems, seeds, budgets, limits, rules),
        code=code,
        setting=_setting(plan),
        shift=digest(tasks.seeds.params),
        problems=digest(simulated and problems),
        registered=sorted({digest(name) for problem in tasks.problems if (name := _registered(problem))}),
        worlds=_worlds(plan),
        marks=_marks(plan),
    )


def same_problem(one: Entry, other: Entry) -> bool:
    """Problems that are declared the same way decide. Otherwise anything that the sweeps have in common does.

    So wrapping a Gymnasium id in a function of one's own makes no other problem of it.
    """
    declared = [pair for pair in ((one.registered, other.registered), (one.worlds, other.worlds)) if all(pair)]
    return any(set(own) & set(theirs) for own, theirs in declared or [(one.marks, other.marks)])


def comparable(one: Entry, other: Entry) -> bool:
    """Whether only their seeds and their sets' params set two looks at the same code apart."""
    return one.setting == other.setting and (one.shift != other.shift or one.problems == other.problems)


def code_digest(plan: Plan) -> str:
    sides = _by_name(zip(plan.tasks.policies, plan.code.policies, strict=True))
    return digest(sides.pop(plan.sweep.baseline), sorted(sides.values()))


def headline_digests(plan: Plan) -> dict[str, list[str]]:
    """By policy, the digests of what a verdict is about: the last checkpoint of each training run."""
    last = {(p.name, p.training_run): (p, own) for p, own in zip(plan.tasks.policies, plan.code.policies, strict=True)}
    return _by_name(last.values())


def files_from_home(plan: Plan, files: dict[str, str]) -> dict[str, str]:
    """The same digests, by path from the sweep's folder, which unlike the project's is the same for every plan."""
    project, home = plan.code.project, plan.code.home
    return {os.path.relpath(os.path.join(project, name), home): own for name, own in files.items()}


def _by_name(policies: Iterable[tuple[Policy, str]]) -> dict[str, list[str]]:
    sides: dict[str, list[str]] = {}
    for policy, own in policies:
        sides.setdefault(policy.name, []).append(own)
    return {name: sorted(own) for name, own in sides.items()}


def _setting(plan: Plan) -> str:
    """The problems before any set's params, and how their scores are compared."""
    sweep, files = plan.sweep, files_from_home(plan, plan.code.frozen)
    problems = list(sweep.problems.values()) or ([sweep.problem] if sweep.problem else [])
    targets = [target_file(target) for p in problems for target in (p.simulator, p.gymnasium, p.score) if target]
    sources = sorted({files.get(os.path.normpath(target), "") for target in targets if target})
    return digest(sorted(digest(asdict(p)) for p in problems), sources, sweep.objective, sweep.scale)


def _registered(problem: Problem) -> str | None:
    """A Gymnasium id, without its module and version."""
    if problem.gymnasium and not target_file(problem.gymnasium):
        return problem.gymnasium.rpartition(":")[2].rsplit("-v", 1)[0]
    return None


def _worlds(plan: Plan) -> list[str]:
    """What each of the user's own problems goes by. Neither its params nor an edit of its code make it another."""
    names: set[str | None] = set()
    for problem, own in zip(plan.tasks.problems, plan.code.problems, strict=True):
        world = problem.simulator or problem.gymnasium
        programs = [text for text in (problem.input, problem.generator, problem.scorer, problem.judge) if text]
        if (world or programs) and not _registered(problem):
            names |= {plan.sweep_file, own, *(programs or [str(world).rpartition(":")[2]])}
    return sorted(map(digest, names))


def _marks(plan: Plan) -> list[str]:
    """The sweep file's name, the baseline's code, and the sources by path and by content."""
    sources = sorted({digest(part) for file in files_from_home(plan, plan.code.frozen).items() for part in file})
    return [digest(plan.sweep_file), digest(plan.code.policies[0]), *sources[:_MOST_MARKS]]
