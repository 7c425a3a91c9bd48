"""Putting a run into the history: its versions, their files and their tuning scores."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pairsweep.orchestrator.freeze.mentions import named_variables
from pairsweep.orchestrator.freeze.origins import is_data_edited
from pairsweep.orchestrator.freeze.programs.named_files import is_compiled
from pairsweep.orchestrator.freeze.reads import RunReads
from pairsweep.orchestrator.plan.identity import (
    LaneId,
    digest,
    files_from_home,
    input_digests,
    lane_ids,
    problem_settings,
)
from pairsweep.orchestrator.plan.model import Origin, Plan
from pairsweep.orchestrator.plan.positions import seeds_at
from pairsweep.orchestrator.protocol.entries import run_name
from pairsweep.orchestrator.scores.metrics import early_rows, metrics_by_seed
from pairsweep.orchestrator.store.altered import altered_versions
from pairsweep.orchestrator.store.history import (
    RECORD_FORMAT,
    Form,
    History,
    Play,
    Record,
    Snapshot,
    read_if_unchanged,
    score_table,
)
from pairsweep.orchestrator.store.run import Run
from pairsweep.workers.rows.columns import to_numpy
from pairsweep.workers.spec.executables import LARGEST_CODE, program_text
from pairsweep.workers.spec.job import Policy
from pairsweep.workers.spec.reads import ABSENT, PRESENT
from pairsweep.workers.spec.secrets import is_secret
from pairsweep.workers.spec.variables import is_setting
from pairsweep.workers.spec.words import is_seeds_input

# A larger run leaves the scores of its first seeds only.
_MOST_SCORES = 1_000_000
_MOST_SEEDS = 100_000
# Of the data files that a policy reads, the largest and the most that are kept.
_DATA_BYTES = 10 * 10**6
_DATA_FILES = 200
# From this size on, a run's copy of a file is a hard link to the history's.
_SHARED_BYTES = 16_000


def remember(run: Run) -> Record:
    """Record a run, finished or not, and return its record. Raises OSError."""
    history = History(run.home)
    # Files change afterwards, so the first record knows most.
    if (record := history.record(run.plan.id)) and record.finished and record.is_current and _is_kept(record, run):
        return record
    record = describe(run, decided_reads(run))
    for snapshot in record.snapshots.values():
        for name in snapshot.files:
            _keep(run, history, snapshot, name)
    count = min(_MOST_SEEDS, max(1, _MOST_SCORES // len(run.plan.tasks.lanes)))
    scores = stored_scores(run, count) if is_ranked(run.plan) else None
    if scores is None:
        record = record.model_copy(update={"finished": not is_ranked(run.plan)})
        history.add(record)
        return record
    record = record.model_copy(update={"scored": True})
    history.add(record, scores, metrics_by_seed(run, len(scores)))
    return record


def _is_kept(record: Record, run: Run) -> bool:
    """Whether a finished record still has this run's name, and all that it will ever have."""
    return record.scored and record.name == run_name(run.path, run.home)


def is_ranked(plan: Plan) -> bool:
    """Whether its scores enter the standings. A search gives each point other seeds, so its own do not."""
    return plan.tasks.seed_set == "tuning" and not plan.look.holdout and not plan.tuning


def decided_reads(run: Run) -> RunReads:
    """A run's reads, once it is known which are the problem's. That may take a few rollouts. Raises OSError."""
    reads = RunReads(run)
    undecided = {lane: names for lane in range(len(run.plan.tasks.lanes)) if (names := reads.undecided(lane))}
    if not undecided:
        return reads
    from pairsweep.orchestrator.freeze.apart import learn_openers

    learn_openers(run, undecided)
    return RunReads(run)


def describe(run: Run, reads: RunReads | None = None) -> Record:
    """A run's record, without its scores. Writes nothing."""
    plan = run.plan
    reads = reads or RunReads(run)
    plays = list(_plays(plan, reads, {*plan.code.opaque, *altered_versions(run)}))
    tables = {policy.grid or policy.name: policy for policy in plan.tasks.policies}
    snapshots = {name: _snapshot(run, policy, plays) for name, policy in tables.items()}
    variables = {name: value for name, value in plan.code.variables.items() if is_setting(name)}
    named = {name: named_variables(variables, _texts(run, snapshot)) for name, snapshot in snapshots.items()}
    plays = [play.model_copy(update={"variables": named[play.table or ""]}) for play in plays]
    return Record(
        id=plan.id,
        name=run_name(run.path, run.home),
        created=plan.created,
        note=plan.note,
        sweep_file=plan.sweep_file,
        objective=plan.sweep.objective,
        failure_score=plan.sweep.failure_score,
        scale=plan.sweep.scale,
        problems=problem_keys(plan),
        forms=[_form(plan, index) for index in range(len(plan.tasks.problems))],
        variables=variables,
        plays=[_with_recipe(play, lane, snapshots) for play, lane in zip(plays, lane_ids(plan), strict=True)],
        opponent=plan.sweep.baseline if plan.tasks.is_match else None,
        snapshots=snapshots,
        format=RECORD_FORMAT,
    )


def _texts(run: Run, snapshot: Snapshot) -> Iterator[bytes]:
    yield json.dumps(snapshot.table).encode()
    for name in snapshot.files.keys() - snapshot.shared:
        text = History(run.home).content(snapshot.files[name]) or content_in_run(run, snapshot, name) or b""
        if len(text) < LARGEST_CODE:
            yield program_text(text)


def _form(plan: Plan, index: int) -> Form:
    code = plan.code
    contents = code.frozen | code.watched
    if code.problem_files:
        contents = {name: contents[name] for name in (*code.problem_files[index], *code.shared)}
    problem = plan.tasks.problems[index]
    files = files_from_home(plan, contents)
    home = code.home
    files = {name: content for name, content in files.items() if not is_seeds_input(problem, home, home / name)}
    return Form(settings=problem_settings(plan, problem), files=files, is_exact=bool(code.problem_files))


def _with_recipe(play: Play, lane: LaneId, snapshots: dict[str, Snapshot]) -> Play:
    snapshot = snapshots[play.table or ""]
    if not snapshot.built:
        return play
    sources = {name: content for name, content in snapshot.files.items() if name not in snapshot.built}
    table = {key: value for key, value in snapshot.table.items() if key not in ("rev", "version", "grid", "params")}
    recipe = digest(sources, table, play.params, _wherever_played(lane)._replace(policy=""))
    return play.model_copy(update={"recipe": recipe if sources else None})


def _wherever_played(lane: LaneId) -> LaneId:
    """A version is the same on any problem, in either seat and against any bot."""
    return lane._replace(problem="", seat=None, opponent=None)


def problem_keys(plan: Plan) -> list[tuple[str | None, str]]:
    """Each problem's name and digest. Policies that score themselves share a problem if they share a sweep file."""
    pairs = zip(plan.tasks.problems, plan.code.problems, strict=True)
    return [(one.name, digest(identity, None if one.declaration else plan.sweep_file)) for one, identity in pairs]


def _plays(plan: Plan, reads: RunReads, unknown: set[str]) -> Iterator[Play]:
    """The `unknown` policies are like no other run's: commands that name no file, and versions that have changed."""
    tasks = plan.tasks
    others = [policy for policy in tasks.policies if policy.name != plan.sweep.baseline]
    candidates = {policy.name for policy in [one for one in others if not one.is_yardstick] or others or tasks.policies}
    worlds = _worlds(plan, reads)
    for index, (lane, identity) in enumerate(zip(tasks.lanes, lane_ids(plan), strict=True)):
        policy = lane.policy
        setting = [policy.checkpoint, lane.budget.text if lane.budget and len(tasks.budgets) > 1 else None]
        version = _wherever_played(identity)
        yield Play(
            policy=policy.name,
            key=digest(version, plan.id if policy.name in unknown else None),
            reads={f"{access.value}:{name}": found for (access, name), found in reads.of_policy(index).items()},
            world=worlds[index],
            inherits=reads.inherits_variables(index),
            table=policy.grid or policy.name,
            params=policy.params,
            setting=", ".join(filter(None, setting)) or None,
            candidate=policy.name in candidates,
            problem=tasks.lane_keys[index].problem,
        )


def _worlds(plan: Plan, reads: RunReads) -> list[dict[str, str]]:
    """For each lane, what its problem read beyond the earlier lanes'. A scorer may read a file for every seed."""
    known: list[set[str]] = [set() for _ in plan.tasks.problems]
    worlds = []
    for index, key in enumerate(plan.tasks.lane_keys):
        worlds.append({name: found for name, found in reads.of_world(index).items() if name not in known[key.problem]})
        known[key.problem].update(worlds[-1])
    return worlds


def _snapshot(run: Run, policy: Policy, plays: list[Play]) -> Snapshot:
    plan = run.plan
    code = plan.code
    table = policy.grid or policy.name
    folder = os.path.normpath(os.path.join(code.folder, policy.folder))
    origin = plan.origins.get(table) or _guessed_origin(plan, policy, folder)
    names = {name: os.path.relpath(name, folder) for name in origin.files}
    data = _data_read(plays, table)
    files = _worth_keeping(data)
    files |= {own: code.frozen.get(name) or code.watched[name] for name, own in names.items()}
    keys = plan.sweep.policies[table].model_dump(exclude_defaults=True, mode="json")
    return Snapshot(
        table=keys | {policy.kind: policy.target},
        folder=policy.folder,
        files=files,
        built=[own for name, own in names.items() if _is_built(run, policy, name)],
        executable=[own for name, own in names.items() if _is_executable(run.folder.code / name)],
        shared=sorted(files.keys() & _of_problems(plan)),
        commit=origin.commit,
        edited=origin.edited or is_data_edited(data, origin.commit, run.home, policy),
    )


def _is_executable(copy: Path) -> bool:
    return copy.exists() and bool(copy.stat().st_mode & 0o100)


def _of_problems(plan: Plan) -> set[str]:
    """The problems' files, from the sweep's folder."""
    return {os.path.relpath(name, plan.code.folder) for names in plan.code.problem_files for name in names}


def _is_built(run: Run, policy: Policy, name: str) -> bool:
    """A revision's executables are not among the plan's `built`, which are those that a rebuild may change."""
    if policy.commit and policy.build and name in run.plan.code.frozen:
        return is_compiled((run.folder.code / name).read_bytes())
    return name in run.plan.code.built


def _guessed_origin(plan: Plan, policy: Policy, folder: str) -> Origin:
    """A plan of format 1 does not say whose each frozen file is, only whether it is a revision's."""
    if policy.commit:
        files = [name for name in plan.code.frozen if Path(name).is_relative_to(folder)]
        return Origin(files=files, commit=policy.commit)
    files = [name for name in plan.code.frozen if ".pairsweep" not in Path(name).parts]
    return Origin(files=files, commit=plan.environment.git_commit, edited=bool(plan.environment.git_dirty))


def _data_read(plays: list[Play], table: str) -> dict[str, str]:
    """The files that a table's plays opened."""
    files = {}
    for key, content in (read for play in plays if play.table == table for read in play.reads.items()):
        access, _, name = key.partition(":")
        if access == "read" and content not in (ABSENT, PRESENT):
            files[name] = content
    return files


def _worth_keeping(data: dict[str, str]) -> dict[str, str]:
    """Those under their folder, unless they are a whole data set."""
    files = {name: content for name, content in data.items() if not name.startswith("..")}
    return files if len(files) <= _DATA_FILES else {}


def content_in_run(run: Run, snapshot: Snapshot, name: str) -> bytes | None:
    """One of a snapshot's files, from the run's copy, or from the project if it is small, unchanged and no secret."""
    content = snapshot.files[name]
    if (text := read_if_unchanged(_copy_in(run, snapshot, name), content)) is not None:
        return text
    path = os.path.normpath(run.home / snapshot.folder / name)
    if not os.path.isfile(path) or os.path.getsize(path) > _DATA_BYTES or is_secret(path, run.home):
        return None
    return read_if_unchanged(Path(path), content)


def _copy_in(run: Run, snapshot: Snapshot, name: str) -> Path:
    return run.folder.code / os.path.normpath(os.path.join(run.plan.code.folder, snapshot.folder, name))


def _keep(run: Run, history: History, snapshot: Snapshot, name: str) -> None:
    if (text := content_in_run(run, snapshot, name)) is None:
        return
    copy = _copy_in(run, snapshot, name)
    mode = copy.stat().st_mode & 0o555 if copy.is_file() else None
    kept = history.keep(snapshot.files[name], text, mode or 0o400)
    if len(text) >= _SHARED_BYTES and kept.stat().st_mode & 0o777 == mode and not copy.samefile(kept):
        link = copy.with_name(f".{copy.name}.partial")
        # The run may be on another disk, and then keeps its own copy.
        with suppress(OSError):
            os.link(kept, link)
            link.replace(copy)


def stored_scores(run: Run, most: int | None = None) -> NDArray[np.void] | None:
    """The run's scores, or those of its first `most` seeds, if it is finished."""
    plan = run.plan
    tasks = plan.tasks
    if sum(map(len, run.folder.read_rows(("lane",)))) != plan.planned:
        return None
    count = len(tasks.seeds.values[:most])
    table = score_table(count, len(tasks.lanes), len(tasks.problems))
    table["seed"] = seeds_at(plan, np.arange(count))
    for rows in early_rows(run, ("score", "elapsed_ms", "lane", "position"), count):
        kept = to_numpy(rows["position"]) < count
        cells: Any = to_numpy(rows["position"])[kept], to_numpy(rows["lane"])[kept]
        table["score"][cells] = to_numpy(rows["score"])[kept]
        table["ms"][cells] = to_numpy(rows["elapsed_ms"])[kept]
    for index, problem in enumerate(tasks.problems):
        if contents := input_digests(plan, problem, tasks.seeds.values[:count]):
            table["input"][:, index] = np.resize(np.array([int((c or "0")[:16], 16) for c in contents], "u8"), count)
    return table
