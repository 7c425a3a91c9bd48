"""Finding the files that a plan depends on, and noticing when they change."""

import glob
import hashlib
import os
from collections.abc import Container, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.freeze.checkpoint_files import counterpart
from pairsweep.orchestrator.plan import identity
from pairsweep.orchestrator.plan.model import Code, Tasks
from pairsweep.orchestrator.preload import preload_driver
from pairsweep.orchestrator.store.outputs import known_outputs
from pairsweep.orchestrator.sweep.schema import Sweep
from pairsweep.workers.code.unchanged import sha256
from pairsweep.workers.slot.slot import Slot
from pairsweep.workers.spec.faults import Lost, SetupFault
from pairsweep.workers.spec.job import Job, Policy, Problem
from pairsweep.workers.spec.secrets import is_secret
from pairsweep.workers.spec.variables import is_setting, variable_digests

MAX_FROZEN_BYTES = 500 * 10**6


@dataclass
class Dependencies:
    """The files behind a plan, by absolute path. Those in `frozen` are copied; the rest are only checked."""

    frozen: dict[str, bytes] = field(default_factory=dict)
    # Which files each policy and each problem uses, by name.
    policies: dict[str, set[str]] = field(default_factory=dict)
    problems: dict[str | None, set[str]] = field(default_factory=dict)
    # The files that hold seeds' inputs, and those that `files` gives to every policy.
    inputs: set[str] = field(default_factory=set)
    shared: set[str] = field(default_factory=set)
    search_path: set[str] = field(default_factory=set)
    # The frozen files that a build step made.
    built: set[str] = field(default_factory=set)
    # The files that the command lines of each table of the sweep lead to.
    named: dict[str, set[str]] = field(default_factory=dict)
    # The variables that each policy is known to use, by its name.
    variables: dict[str, set[str]] = field(default_factory=dict)
    # For each policy's name, the checkpoint that was loaded to stand for all.
    surveyed: dict[str, Policy] = field(default_factory=dict)
    # What policies write, which is never an input.
    outputs: set[str] = field(default_factory=set)


def fingerprint(
    sweep: Sweep, tasks: Tasks, home: Path, found: Dependencies, site: str | None = None
) -> tuple[Code, dict[str, bytes]]:
    """Load every policy once, as a run would, and add what that took to `found`. Raises `BadInput`."""
    # Commands were checked when they were built, and import nothing into a host.
    if any(policy.traits.imports_python for policy in tasks.policies):
        _survey(sweep, tasks, home, found, site)
    _add_shared(sweep.files, home, found)
    found.outputs |= _outputs(sweep, home)
    found.outputs |= _links_to(found.outputs, tasks.policies, home)
    outputs = found.outputs - found.frozen.keys()
    by_policy = [_policy_files(policy, home, found, outputs) for policy in tasks.policies]
    by_problem = [_problem_files(problem, home, found) - outputs for problem in tasks.problems]
    contents = _contents(found, found.shared.union(found.inputs - outputs, *by_policy, *by_problem))
    copied = _without_secrets(found, home)
    settings = _settings(found)
    shared = identity.files_digest(_some(contents, found.shared), home)

    refuse_undecodable(contents)
    project = os.path.commonpath([home, *set(map(os.path.dirname, contents))])
    prefix = os.path.join(project, "")
    names = {path: path.removeprefix(prefix) for path in sorted(contents)}
    code = Code(
        project=project,
        folder=os.path.relpath(home, project),
        frozen={names[path]: contents[path] for path in sorted(copied)},
        watched={names[path]: contents[path] for path in sorted(contents.keys() - copied.keys())},
        built=sorted(map(names.__getitem__, found.built)),
        named={place: sorted(names[path] for path in paths & copied.keys()) for place, paths in found.named.items()},
        search_path=sorted(os.path.relpath(folder, project) for folder in found.search_path),
        variables=variable_digests(os.environ),
        settings=sorted(set().union(*settings.values())),
        policies=[
            identity.policy_digest(
                policy,
                sweep.objective,
                home,
                _some(contents, files),
                shared,
                settings.get(policy.name, {}),
            )
            for policy, files in zip(tasks.policies, by_policy, strict=True)
        ],
        problems=[
            identity.problem_digest(problem, sweep.objective, home, _some(contents, files), shared)
            for problem, files in zip(tasks.problems, by_problem, strict=True)
        ],
        problem_files=[sorted(map(names.__getitem__, files)) for files in by_problem],
        shared=sorted(map(names.__getitem__, found.shared)),
        identity=identity.VERSION,
        opaque=_opaque(tasks.policies, found),
    )
    return code, {names[path]: text for path, text in copied.items()}


def changed_files(code: Code, project: Path, outputs: Container[str] = ()) -> Iterator[str]:
    """A line for each fingerprinted file that is no longer as the plan recorded it."""
    for name, digest in (code.frozen | code.watched).items():
        if name in code.built or (name in outputs and name in code.watched):
            continue
        if not (project / name).is_file():
            yield f"{name} is missing"
        elif sha256(project / name) != digest:
            yield f"{name} changed"


def refuse_undecodable(paths: Iterable[str]) -> None:
    """A plan is JSON, which cannot hold a name in another encoding."""
    for path in paths:
        try:
            path.encode()
        except UnicodeEncodeError:
            shown = os.fsencode(path).decode(errors="backslashreplace")
            raise BadInput(f"the name {shown} is not UTF-8. Rename it.") from None


def refuse_large(size: int) -> None:
    if size > MAX_FROZEN_BYTES:
        limit = MAX_FROZEN_BYTES // 10**6
        raise BadInput(f"the sweep's sources and executables come to {size / 1e6:,.0f} MB. The limit is {limit}.")


def _survey(sweep: Sweep, tasks: Tasks, home: Path, found: Dependencies, site: str | None) -> None:
    frozen = {os.path.relpath(path, home): text for path, text in found.frozen.items()}
    job = Job(
        tasks.lanes, tasks.layout, tasks.seed_set, str(home), ".", frozen=frozen, site=site, objective=sweep.objective
    )
    with closing(Slot(replace(job, cases=tasks.cases), "", os.environ)) as slot:
        try:
            surveys = slot.survey(meanwhile=preload_driver)
        except (SetupFault, Lost) as fault:
            raise BadInput(str(fault)) from None
    for survey in surveys:
        found.frozen |= survey.sources
        found.search_path |= survey.search_path
        found.variables |= survey.variables
        found.surveyed |= survey.loaded
        found.outputs |= survey.outputs
        for name, files in survey.policies.items():
            found.policies.setdefault(name, set()).update(files)
        for problem, files in survey.problems.items():
            found.problems.setdefault(problem, set()).update(files)


def files_under(paths: Iterable[Path]) -> set[str]:
    found = (file for path in paths for file in (path.rglob("*") if path.is_dir() else [path]))
    return {os.path.normpath(file) for file in found if file.is_file() and "__pycache__" not in file.parts}


def _links_to(outputs: set[str], policies: Iterable[Policy], home: Path) -> set[str]:
    """The links by which earlier versions reach today's outputs, such as a log that all of them write."""
    folders = {home / policy.folder for policy in policies} - {home}
    places = (os.path.normpath(folder / os.path.relpath(path, home)) for folder in folders for path in outputs)
    return set(filter(os.path.islink, places))


def _outputs(sweep: Sweep, home: Path) -> set[str]:
    return known_outputs(home) | {os.path.normpath(home / name) for name in sweep.exclude}


def _add_shared(patterns: list[str], home: Path, found: Dependencies) -> None:
    for pattern in patterns:
        files = files_under(home / match for match in glob.glob(pattern, root_dir=home, recursive=True))
        if not files:
            raise BadInput(f'files: nothing matches "{pattern}" in {home}.')
        found.shared |= files
        found.frozen |= {file: Path(file).read_bytes() for file in files - found.frozen.keys() if file.endswith(".py")}


def _contents(found: Dependencies, paths: set[str]) -> dict[str, str]:
    """The SHA-256 of these files and of the frozen ones."""
    refuse_large(sum(map(len, found.frozen.values())))
    contents = {path: hashlib.sha256(text).hexdigest() for path, text in found.frozen.items()}
    return contents | {path: sha256(path) for path in paths - contents.keys()}


def _without_secrets(found: Dependencies, home: Path) -> dict[str, bytes]:
    """The frozen files that may be copied. A secret is only checked, like a checkpoint."""
    return {path: text for path, text in found.frozen.items() if path in found.built or not is_secret(path, home)}


def _settings(found: Dependencies) -> dict[str, dict[str, str]]:
    """By policy, the digests of the variables that it uses and that are set."""
    digests = {name: digest for name, digest in variable_digests(os.environ).items() if is_setting(name)}
    return {policy: _some(digests, names & digests.keys()) for policy, names in found.variables.items()}


def _some(contents: dict[str, str], paths: set[str]) -> dict[str, str]:
    return {path: contents[path] for path in paths}


def _opaque(policies: list[Policy], found: Dependencies) -> list[str]:
    return [p.name for p in policies if not p.traits.imports_python and not found.policies.get(p.name)]


def _policy_files(policy: Policy, home: Path, found: Dependencies, outputs: set[str]) -> set[str]:
    files = found.policies.get(policy.name, set())
    if policy.checkpoint and (surveyed := found.surveyed.get(policy.name)):
        files = {path if path in found.frozen else counterpart(path, surveyed, policy, home) for path in files}
    files = (files | files_in_params(policy.params, home / policy.folder)) - outputs
    return files | files_under([home / policy.checkpoint]) if policy.checkpoint else files


def _problem_files(problem: Problem, home: Path, found: Dependencies) -> set[str]:
    return found.problems.get(problem.name, set()) | files_in_params(problem.params, home)


def texts_in(value: Any) -> Iterator[str]:
    """Every text among some params, at any depth."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts_in(item)


def files_in_params(params: dict[str, Any], home: Path) -> set[str]:
    """The files that params name by a relative path, such as a model."""
    paths = (home / text for text in texts_in(params) if not os.path.isabs(text))
    return {os.path.normpath(path) for path in paths if os.path.isfile(path)}
