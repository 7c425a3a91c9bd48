"""What each table's policies are made of, so that a version can be restored and played again."""

import os
from pathlib import Path

from pairsweep.orchestrator.freeze.fingerprints import Dependencies, files_in_params
from pairsweep.orchestrator.freeze.git import git
from pairsweep.orchestrator.plan.model import Origin, Plan
from pairsweep.workers.spec.job import Policy

# More paths than this might not fit on a command line.
_MAX_PATHS = 2000


def freeze_sources(policies: list[Policy], home: Path, found: Dependencies) -> dict[str, set[str]]:
    """Freeze what each table's build reads, headers included. Returns those files, by table."""
    built = {policy.grid or policy.name: policy for policy in policies if policy.build}
    if not built:
        return {}
    from pairsweep.orchestrator.freeze.programs.sources import policy_sources

    sources = {name: policy_sources(policy, home) for name, policy in built.items()}
    for path in set().union(*sources.values()) - found.frozen.keys():
        found.frozen[path] = Path(path).read_bytes()
    return sources


def origins_of(plan: Plan, found: Dependencies, sources: dict[str, set[str]]) -> dict[str, Origin]:
    files = {name: set(paths) for name, paths in sources.items()}
    for policy in plan.tasks.policies:
        own = files.setdefault(policy.grid or policy.name, set())
        own |= found.policies.get(policy.name, set()) | files_in_params(policy.params, plan.code.home / policy.folder)
    tables = {policy.grid or policy.name: policy for policy in plan.tasks.policies}
    return {name: _origin(plan, policy, files[name], found) for name, policy in tables.items()}


def _origin(plan: Plan, policy: Policy, paths: set[str], found: Dependencies) -> Origin:
    code = plan.code
    if policy.commit:
        # Its own files only, since the problem's come from the working tree.
        paths = {path for path in paths if Path(path).is_relative_to(code.home / ".pairsweep")}
        commit = policy.commit if plan.sweep.policies[policy.grid or policy.name].rev else None
        edited = False
    else:
        paths = paths | found.shared
        commit = plan.environment.git_commit
        edited = bool(commit) and _is_edited(sorted(paths - found.built), code.home)
    names = (os.path.relpath(path, code.project) for path in paths)
    files = sorted(name for name in names if name in code.frozen or name in code.watched)
    return Origin(files=files, commit=commit, edited=edited)


def _is_edited(paths: list[str], home: Path) -> bool:
    """Whether any of these files differs from HEAD's, or is new. If git cannot tell, it may."""
    pathspecs = paths if 0 < len(paths) <= _MAX_PATHS else []
    return git(home, "--literal-pathspecs", "status", "--porcelain", "--untracked-files=all", "--", *pathspecs) != ""
