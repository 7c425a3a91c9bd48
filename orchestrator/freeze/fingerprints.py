"""Finding the files that a plan depends on, and noticing when they change."""

import glob
import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.plan.model import Code, Tasks
from pairsweep.orchestrator.preload import preload_driver
from pairsweep.orchestrator.sweep.schema import Sweep
from pairsweep.workers.code.unchanged import sha256
from pairsweep.workers.slot.slot import Slot
from pairsweep.workers.spec.faults import Lost, SetupFault
from pairsweep.workers.spec.job import Job, Policy

MAX_FROZEN_BYTES = 500 * 10**6


@dataclass
class Dependencies:
    """The files behind a plan, by absolute path. Those in `frozen` are copied; the rest are only checked."""

    frozen: dict[str, bytes] = field(default_factory=dict)
    # Which files each policy and each problem uses, by name.
    policies: dict[str, set[str]] = field(default_factory=dict)
    problems: dict[str | None, set[str]] = field(default_factory=dict)
    shared: set[str] = field(default_factory=set)
    search_path: set[str] = field(default_factory=set)


def fingerprint(
    sweep: Sweep, tasks: Tasks, home: Path, found: Dependencies, site: str | None = None
) -> tuple[Code, dict[str, bytes]]:
    """Load every policy once, as a run would, and add what that took to `found`. Raises `BadInput`."""
    # Commands were checked when they were built, and import nothing into a host.
    if any(policy.traits.imports_python for policy in tasks.policies):
        _survey(sweep, tasks, home, found, site)
    for pattern in sweep.files:
        files = _files(home / match for match in glob.glob(pattern, root_dir=home, recursive=True))
        if not files:
            raise BadInput(f'files: nothing matches "{pattern}" in {home}.')
        found.shared |= files
        found.frozen |= {f: Path(f).read_bytes() for f in files - found.frozen.keys() if f.endswith(".py")}
    if (size := sum(map(len, found.frozen.values()))) > MAX_FROZEN_BYTES:
        limit = MAX_FROZEN_BYTES // 10**6
        raise BadInput(f"the sweep's sources and executables come to {size / 1e6:,.0f} MB. The limit is {limit}.")

    outputs = {os.path.normpath(home / name) for name in sweep.exclude} - found.frozen.keys()
    by_policy = [(found.policies.get(p.name, set()) | _named_files(p, home)) - outputs for p in tasks.policies]
    by_problem = [(found.problems.get(p.name, set()) | _in_params(p.params, home)) - outputs for p in tasks.problems]
    digests = {path: hashlib.sha256(text).hexdigest() for path, text in found.frozen.items()}
    digests |= {path: sha256(path) for path in found.shared.union(*by_policy, *by_problem) - digests.keys()}
    project = os.path.commonpath([home, *set(map(os.path.dirname, digests))])
    prefix = os.path.join(project, "")
    names = {path: path.removeprefix(prefix) for path in sorted(digests)}

    def digest(settings: Any, files: set[str]) -> str:
        # File names are left out, so that a copy or another revision of the same code is known as such.
        contents = sorted(digests[path] for path in files | found.shared)
        return hashlib.sha256(json.dumps([settings, sweep.objective, contents], sort_keys=True).encode()).hexdigest()

    code = Code(
        project=project,
        folder=os.path.relpath(home, project),
        frozen={name: digests[path] for path, name in names.items() if path in found.frozen},
        watched={name: digests[path] for path, name in names.items() if path not in found.frozen},
        search_path=sorted(os.path.relpath(folder, project) for folder in found.search_path),
        policies=[digest(_settings(p), files) for p, files in zip(tasks.policies, by_policy, strict=True)],
        problems=[digest(asdict(p) | {"name": None}, f) for p, f in zip(tasks.problems, by_problem, strict=True)],
    )
    return code, {names[path]: text for path, text in found.frozen.items()}


def changed_files(code: Code, project: Path) -> Iterator[str]:
    """A line for each fingerprinted file that is no longer as the plan recorded it."""
    for name, digest in (code.frozen | code.watched).items():
        if name in code.built:
            continue
        if not (project / name).is_file():
            yield f"{name} is missing"
        elif sha256(project / name) != digest:
            yield f"{name} changed"


def _survey(sweep: Sweep, tasks: Tasks, home: Path, found: Dependencies, site: str | None) -> None:
    frozen = {os.path.relpath(path, home): text for path, text in found.frozen.items()}
    job = Job(
        tasks.lanes, tasks.layout, tasks.seed_set, str(home), ".", frozen=frozen, site=site, objective=sweep.objective
    )
    with closing(Slot(job, "", os.environ)) as slot:
        try:
            surveys = slot.survey(meanwhile=preload_driver)
        except (SetupFault, Lost) as fault:
            raise BadInput(str(fault)) from None
    for survey in surveys:
        found.frozen |= survey.sources
        found.search_path |= survey.search_path
        for name, files in survey.policies.items():
            found.policies.setdefault(name, set()).update(files)
        for problem, files in survey.problems.items():
            found.problems.setdefault(problem, set()).update(files)


def _settings(policy: Policy) -> list[Any]:
    callee = policy.target if policy.traits.runs_in_child else policy.target.rpartition(":")[2]
    return [policy.kind, callee, policy.params, policy.cpus, policy.deterministic]


def _named_files(policy: Policy, home: Path) -> set[str]:
    checkpoint = _files([home / policy.checkpoint] if policy.checkpoint else [])
    return checkpoint | _in_params(policy.params, home / policy.folder)


def _in_params(params: dict[str, Any], home: Path) -> set[str]:
    """A relative path among the params, such as a model's, is an input."""
    texts = [value for value in params.values() if isinstance(value, str) and not os.path.isabs(value)]
    return {
        os.path.normpath(home / text) for text in texts if os.path.isfile(home / text) and not text.endswith(".log")
    }


def _files(paths: Iterable[Path]) -> set[str]:
    found = (file for path in paths for file in (path.rglob("*") if path.is_dir() else [path]))
    return {os.path.normpath(file) for file in found if file.is_file() and "__pycache__" not in file.parts}
