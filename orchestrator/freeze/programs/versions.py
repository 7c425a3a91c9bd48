"""Making sure that the sides of a comparison are the versions that the user means."""

import glob
import os
from pathlib import Path

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.freeze.fingerprints import Dependencies
from pairsweep.orchestrator.freeze.git import GitRefusal, git
from pairsweep.orchestrator.freeze.programs.named_files import SCRIPT_SUFFIXES
from pairsweep.orchestrator.freeze.programs.previous import is_as_committed
from pairsweep.orchestrator.notices import notice
from pairsweep.orchestrator.plan.model import Plan
from pairsweep.orchestrator.sweep.schema import Sweep
from pairsweep.workers.code.unchanged import sha256
from pairsweep.workers.spec.job import Policy
from pairsweep.workers.spec.text import one_line

# A larger data file is fingerprinted, but not copied into the run.
COPIED_BYTES = 50 * 10**6


def add_revision_files(sweep: Sweep, policies: list[Policy], home: Path, found: Dependencies) -> None:
    """A revision reads its own copies of the sweep's `files`."""
    for policy in (policy for policy in policies if policy.commit):
        folder = home / policy.folder
        matches = [folder / m for pattern in sweep.files for m in glob.glob(pattern, root_dir=folder, recursive=True)]
        for path in (file for match in matches for file in (match, *match.rglob("*")) if file.is_file()):
            today = home / os.path.relpath(path, folder)
            name = os.path.normpath(path)
            same = today.is_file() and (path.samefile(today) or sha256(path) == sha256(today))
            if same and path.stat().st_size <= COPIED_BYTES:
                found.frozen[name] = path.read_bytes()  # it reaches every node, and changes no digest
            else:
                found.policies.setdefault(policy.name, set()).add(name)


def refuse_todays_code(policies: list[Policy], home: Path, found: Dependencies) -> None:
    """An editable install, PYTHONPATH or an absolute path can lead an old revision to the working tree's code."""
    of_problems = set().union(*found.problems.values())
    for policy in (policy for policy in policies if policy.commit):
        top = git(home, "rev-parse", "--show-toplevel") or home
        for path in sorted(found.policies.get(policy.name, set()) & found.frozen.keys() - of_problems):
            if not Path(path).is_relative_to(top) or Path(path).is_relative_to(home / ".pairsweep"):
                continue
            if policy.traits.imports_python:
                verb = "imports"
                mend = "Commit that file, or stop importing it."
            elif path.endswith(SCRIPT_SUFFIXES) or os.access(path, os.X_OK):
                verb = "runs"
                mend = "Give its path relative to the sweep file."
            else:
                continue
            raise BadInput(
                f"{policy.place}: its revision {verb} {path} from the working tree, "
                f"which would mix two versions. {mend}"
            )


def point_out_twins(plan: Plan) -> None:
    policies = plan.tasks.policies
    digests = plan.code.policies
    baseline = policies[0]
    twins = [
        policy.name
        for policy, digest in zip(policies, digests, strict=True)
        if policy.name != baseline.name and not (policy.checkpoint or baseline.checkpoint)
        if digest == digests[0] or _same_tree(baseline, policy, plan)
    ]
    if twins:
        names = " and ".join(twins[:3]) + (f" and {len(twins) - 3} more" if len(twins) > 3 else "")
        # What a rollout opens is not known yet, and is in no digest.
        noise = "Unless they read different data, any difference is noise."
        notice(one_line(f"Note: {baseline.name} and {names} have identical code. {noise}"))


def _same_tree(first: Policy, second: Policy, plan: Plan) -> bool:
    """Whether one is built from a commit that the working tree equals. Such builds may still differ, in a date."""
    commits = {first.commit, second.commit}
    recipes = [(policy.target, policy.params, policy.build) for policy in (first, second)]
    if not first.build or recipes[0] != recipes[1] or None not in commits or len(commits) == 1:
        return False
    today = second if first.commit else first
    try:
        return is_as_committed(today, first.commit or second.commit or "", plan.code.home, plan.sweep.files)
    except GitRefusal:  # a submitted sweep has no repository
        return False
