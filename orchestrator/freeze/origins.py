"""What each table's policies are made of, so that a version can be restored and played again."""

import os
from hashlib import sha256
from pathlib import Path

from pairsweep.orchestrator.freeze.fingerprints import Dependencies, files_in_params
from pairsweep.orchestrator.freeze.git import git
from pairsweep.orchestrator.plan.model import Origin, Plan
from pairsweep.workers.spec.job import Policy
from pairsweep.workers.spec.reads import Access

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


def is_data_edited(data: dict[str, str], commit: str | None, home: Path, policy: Policy) -> bool:
    """Whether any file that a policy read differs from the commit's, or is new. `data` has their digests.

    What git ignores, and what lies outside the repository, is in no commit and does not count.
    """
    from pairsweep.orchestrator.freeze.reads import path_digest

    if not (data and commit):
        return False
    top = git(home, "rev-parse", "--show-toplevel") or home
    names = [name for name in data if Path(os.path.normpath(home / name)).is_relative_to(top)]
    if policy.commit:  # it has the commit's own files, and links to today's others
        names = [name for name in names if ".pairsweep" not in (home / policy.folder / name).resolve().parts]
    stale = {name for name in names if path_digest(Access.read, str(home / name)) != data[name]}
    if not all(_is_as_committed(name, data[name], commit, home) for name in sorted(stale)):
        return True
    return _differs_from(commit, sorted(set(names) - stale), home)


def _differs_from(commit: str, names: list[str], home: Path) -> bool:
    """If git cannot tell, they may."""
    for paths in (names[at : at + _MAX_PATHS] for at in range(0, len(names), _MAX_PATHS)):
        for question in (("diff", "--name-only", commit), ("ls-files", "--others", "--exclude-standard")):
            if git(home, "--literal-pathspecs", *question, "--", *paths) != "":
                return True
    return False


def _is_as_committed(name: str, content: str, commit: str, home: Path) -> bool:
    """For a file that has changed again since it was read."""
    text = git(home, "cat-file", "--filters", f"{commit}:./{name}")
    return text is not None and any(sha256(os.fsencode(text + end)).hexdigest() == content for end in ("", "\n"))
