"""When a run's own executables may stand for a new build. Two builds of the same sources can differ, in a date."""

import os

from pairsweep.orchestrator.freeze.programs.sources import build_sources
from pairsweep.orchestrator.store.run import Run
from pairsweep.orchestrator.sweep.schema import Sweep
from pairsweep.workers.code.unchanged import sha256
from pairsweep.workers.spec.targets import revision_root


def kept_builds(run: Run, sweep: Sweep) -> dict[str, bytes]:
    """What the run built, by today's paths: its revisions, and the rest if their steps and sources are as they were."""
    plan = run.plan
    # A revision's folder is named for its commit and its toolchain.
    exports = [run.home / revision_root(policy) for policy in plan.tasks.policies if policy.commit and policy.build]
    names = [name for name in plan.code.frozen if any(map((run.project / name).is_relative_to, exports))]
    if plan.code.built and _has_same_sources(run, sweep):
        names += plan.code.built
    frozen = run.job().frozen if names else {}
    return {os.path.normpath(run.project / name): frozen[name] for name in names}


def _has_same_sources(run: Run, sweep: Sweep) -> bool:
    plan = run.plan
    if any(table.build != plan.sweep.policies[name].build for name, table in sweep.policies.items()):
        return False
    recipes = {tuple(table.build) for table in sweep.policies.values() if not table.rev}
    recipes |= {problem.build for problem in plan.tasks.problems}
    recorded = plan.code.frozen | plan.code.watched
    for steps in filter(None, recipes):
        sources = build_sources(steps, run.home)
        if not sources or any(recorded.get(os.path.relpath(path, run.project)) != sha256(path) for path in sources):
            return False
    return True
