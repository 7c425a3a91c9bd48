"""A plan as a line of the ledger, and which of those lines count against each other."""

import os
import re
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path

from pairsweep.orchestrator.plan.identity import digest, files_from_home, planned_inputs, problem_keys, sides_digest
from pairsweep.orchestrator.plan.model import Plan
from pairsweep.orchestrator.plan.seeds import is_holdout, shifted_forms, spans_of
from pairsweep.orchestrator.store.ledger import Entry
from pairsweep.orchestrator.sweep.schema import SeedSet
from pairsweep.workers.spec.job import Problem
from pairsweep.workers.spec.targets import target_file

_NAMED = 3
_MOST_MARKS = 24
_GYMNASIUM_ID = re.compile(r"(?:[\w.]+:)?([\w./-]+)-v\d+")
# The params that tell a function which task to make. Any other, such as reward = "Shaped-v1", only varies one task.
_TASK_PARAMS = ("env_id", "env_name", "env", "id", "task")


def run_name(path: Path, home: Path) -> str:
    """A run as the ledger names it, which says nothing about this machine."""
    path = path.resolve()
    home = home.resolve()
    name = str(path.relative_to(home)) if path.is_relative_to(home) else path.name
    return name.encode(errors="replace").decode()


def describe_look(plan: Plan, run: str) -> Entry:
    sweep = plan.sweep
    tasks = plan.tasks
    candidates = list(dict.fromkeys(p.name for p in tasks.policies if p.name != sweep.baseline))
    if plan.tuning:
        candidates = [plan.tuning.policy]
    seeds = spans_of(tasks.seeds)
    code = sides_digest(plan)
    problems = sorted(plan.code.problems)
    budgets = sorted(digest(asdict(budget) | {"text": None}) for budget in tasks.budgets if budget)
    limits = sorted({key.deadline for key in tasks.lane_keys}), sweep.memory_limit
    rules: tuple[object, ...] = sweep.objective, sweep.margin, sweep.failure_score, sweep.scale, sweep.alpha
    if sweep.aggregate != "mean":  # stored digests of the default stay as they are
        rules += (sweep.aggregate,)
    if sweep.round_robin:
        rules += ("round robin",)
    simulated = all(problem.traits.has_world for problem in tasks.problems)
    entry = Entry(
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
        identity=plan.code.identity,
        plan=digest(code, problems, sorted(planned_inputs(plan)), seeds, budgets, limits, rules),
        code=code,
        setting=_setting(plan),
        shift=_shift(tasks.seeds),
        problems=digest(simulated and problems),
        registered=sorted({digest(name) for problem in tasks.problems if (name := _registered(problem))}),
        worlds=_worlds(plan),
        marks=_marks(plan),
        tasks=_tasks(plan),
    )
    return _with_forms(entry, plan, digest(code, entry.setting, seeds, budgets, limits, rules))


def _with_forms(entry: Entry, plan: Plan, unshifted: str) -> Entry:
    if not is_holdout(entry.seed_set) or len(forms := shifted_forms(plan.sweep, entry.seed_set)) < 2:
        return entry
    return entry.model_copy(update={"forms": sorted(map(_shift, forms.values())), "unshifted": unshifted})


def same_look(one: Entry, other: Entry) -> bool:
    """Whether they are two shifted forms of one holdout, both declared before either ran, with the same plan."""
    if not (one.forms and other.forms) or one.shift == other.shift:
        return False
    return one.unshifted == other.unshifted and one.shift in other.forms and other.shift in one.forms


def _shift(seeds: SeedSet) -> str:
    return digest(seeds.params, seeds.grid) if seeds.grid else digest(seeds.params)


def same_problem(one: Entry, other: Entry) -> bool:
    """Say whether two looks count against each other. Editing a problem never makes it another.

    Problems that are declared the same way decide. Otherwise anything that the sweeps have in common does,
    so wrapping a Gymnasium id in a function of one's own makes no other problem of it.
    """
    if one.tasks and other.tasks:
        return not set(one.tasks).isdisjoint(other.tasks)
    # Digests of other versions cannot be compared, so there names that might hide an equal one count too.
    unsure = one.identity != other.identity
    declared = [pair for pair in ((one.registered, other.registered), (one.worlds, other.worlds)) if all(pair)]
    if unsure and not declared and one.baseline == other.baseline:
        return True
    if unsure and one.sweep is None and other.sweep is None and not (one.registered and other.registered):
        return True
    return any(set(ours) & set(theirs) for ours, theirs in declared or [(one.marks, other.marks)])


def comparable(one: Entry, other: Entry) -> bool:
    """Whether only their seeds and their sets' params set two looks at the same code apart."""
    if one.setting != other.setting:
        return False
    return one.shift != other.shift or one.identity != other.identity or one.problems == other.problems


def _setting(plan: Plan) -> str:
    """The problems before any set's params, and how their scores are compared."""
    sweep = plan.sweep
    files = files_from_home(plan, plan.code.frozen)
    problems = list(sweep.problems.values()) or ([sweep.problem] if sweep.problem else [])
    targets = [target_file(target) for problem in problems for target in problem.targets]
    sources = sorted({files.get(os.path.normpath(target), "") for target in targets if target})
    return digest(sorted(map(_problem_setting, problems)), sources, sweep.objective, sweep.scale)


def _problem_setting(problem: Problem) -> str:
    """Ledgers hold this, so a new key of `Problem` must leave it alone unless it is set. `luck` changes no score."""
    keys = problem_keys(problem)
    del keys["luck"]
    return digest(keys)


def _registered(problem: Problem) -> str | None:
    """A Gymnasium id, without its module and version."""
    if problem.gymnasium and not target_file(problem.gymnasium):
        return problem.gymnasium.rpartition(":")[2].rsplit("-v", 1)[0]
    return None


def _tasks(plan: Plan) -> list[str] | None:
    """The Gymnasium ids of all its problems. One function may make many tasks, and is told which by a param."""
    names: set[str] = set()
    for problem in plan.tasks.problems:
        matches = [_GYMNASIUM_ID.fullmatch(str(problem.params.get(name))) for name in _TASK_PARAMS]
        registered = _registered(problem)
        own = [registered] if registered else [match[1] for match in matches if match]
        if not (problem.gymnasium and own):
            return None
        names.update(own)
    return sorted(map(digest, names))


def _worlds(plan: Plan) -> list[str]:
    """What each of the user's own problems goes by. Neither its params nor an edit of its code make it another."""
    names: set[str | None] = set()
    for problem, identity in zip(plan.tasks.problems, plan.code.problems, strict=True):
        if not problem.declaration or _registered(problem):
            continue
        names |= {plan.sweep_file, identity}
        if problem.traits.has_world:
            names.add(problem.declaration[0].rpartition(":")[2])
        else:
            names.update(problem.declaration)
    return sorted(map(digest, names - {None}))


def _marks(plan: Plan) -> list[str]:
    """The sweep file's name, the baseline's code, and the sources by path and by content."""
    marks = [digest(plan.code.policies[0])]
    if plan.sweep_file:
        marks.append(digest(plan.sweep_file))
    # A notebook's function has no file that lasts, and moving it to another line changes its code.
    file, _, name = plan.tasks.policies[0].target.rpartition(":")
    if file.endswith(".pickle"):
        marks.append(digest("function", name))
    sources = sorted({digest(part) for source in files_from_home(plan, plan.code.frozen).items() for part in source})
    return marks + sources[:_MOST_MARKS]
