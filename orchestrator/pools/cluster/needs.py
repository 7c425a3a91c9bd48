"""What a node must have to run a sweep as the head would."""

import re
import shutil
from importlib.metadata import packages_distributions
from pathlib import PurePath

from pairsweep.orchestrator.freeze.packages import versions_in
from pairsweep.orchestrator.pools.cluster.node_actor import describe, package_name
from pairsweep.workers.code.imports import imports_in
from pairsweep.workers.spec.job import Job
from pairsweep.workers.spec.targets import target_file

_MISSING_MODULE = re.compile(rb"No module named '(\w+)")
_MISSING_PROGRAM = re.compile(rb"in _execute_child\n.*\nFileNotFoundError: .*'([\w.+-]+)'")


class Needs:
    def __init__(self, job: Job) -> None:
        own = {_top_module(name, job) for name in job.frozen if name.endswith(".py")}
        shipped = {"pairsweep", *(versions_in(job.site) if job.site else ())}
        self._packages_of = {
            module: set(map(package_name, filter(None, packages))) - shipped
            for module, packages in packages_distributions().items()
            if module not in own
        }
        self.packages = sorted(set().union(*(self._packages_of.get(module, ()) for module in _modules(job))))
        self._facts = describe(self.packages)

    def unmet(self, facts: dict[str, str | None]) -> str | None:
        differences = [
            f"{name} is {facts[name] or 'missing'} there and {ours} on the head"
            for name, ours in self._facts.items()
            if facts[name] != ours
        ]
        return "; ".join(differences) or None

    def missed(self, partition: bytes, installed: set[str]) -> str | None:
        """A program, or a package that no import statement names, which a rollout failed to find on a node."""
        for module in set(_MISSING_MODULE.findall(partition)):
            if lacking := self._packages_of.get(module.decode(), set()) - installed:
                return f"{min(lacking)} is missing there and installed on the head"
        for program in map(bytes.decode, set(_MISSING_PROGRAM.findall(partition))):
            if shutil.which(program):
                return f"the program {program} is missing there and installed on the head"
        return None


def _top_module(name: str, job: Job) -> str:
    """The name that a frozen source is imported under: its own, or its outermost package's."""
    path = PurePath(name)
    while path.parent.name and str(path.parent / "__init__.py") in job.frozen:
        path = path.parent
    return path.name.removesuffix(".py")


def _modules(job: Job) -> set[str]:
    """Every module that the sweep names, including those that only a rollout imports."""
    sources = (text for name, text in job.frozen.items() if name.endswith(".py"))
    names = {name for text in sources for level, name in imports_in(text) if not level}
    for lane in job.lanes:
        targets = lane.problem.targets
        if lane.policy.traits.imports_python:
            targets.append(lane.policy.target)
        names.update(target.partition(":")[0] for target in targets if not target_file(target))
        names.update(lane.problem.traits.modules)
    return {"numpy", "pyarrow", *(name.partition(".")[0] for name in names)}
