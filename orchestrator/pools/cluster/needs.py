"""What a node must have to run a sweep as the head would."""

from collections.abc import Sequence
from importlib.machinery import PathFinder
from importlib.metadata import packages_distributions
from pathlib import PurePath

from pairsweep.orchestrator.freeze.packages import versions_in
from pairsweep.orchestrator.pools.cluster.node_actor import describe, package_name
from pairsweep.workers.code.imports import imports_in
from pairsweep.workers.spec.job import SB3, Job
from pairsweep.workers.spec.targets import target_file


class Needs:
    def __init__(self, job: Job, secrets: Sequence[str] = ()) -> None:
        """`secrets` are the variables that a node must have by itself."""
        self._secrets = secrets
        own = {_top_module(name, job) for name in job.frozen if name.endswith(".py")}
        shipped = {"pairsweep", *(versions_in(job.site) if job.site else ())}
        self._packages_of = {
            module: set(map(package_name, filter(None, packages))) - shipped
            for module, packages in packages_distributions().items()
            if module not in own
        }
        self.packages = sorted(set().union(*(self._packages_of.get(module, ()) for module in _modules(job))))
        self._facts = describe(self.packages)

    def unmet(self, facts: dict[str, str | None], variables: set[str]) -> str | None:
        differences = [
            f"{name} is {facts[name] or 'missing'} there and {ours} on the head"
            for name, ours in self._facts.items()
            if facts[name] != ours
        ]
        differences += [
            f"${name} is not set there, and secrets are not shipped" for name in self._secrets if name not in variables
        ]
        return "; ".join(differences) or None

    def missed(self, module: str, installed: set[str]) -> str | None:
        """What the head has of a module that a node could not find: its package, or else its file."""
        if module in self._packages_of:
            return min(self._packages_of[module] - installed, default=None)
        spec = PathFinder.find_spec(module)
        return spec.origin if spec else None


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
        if lane.policy.target.startswith(SB3):
            names.add("stable_baselines3")
        elif lane.policy.traits.imports_python:
            targets.append(lane.policy.target)
        targets += lane.policy.wrappers
        names.update(target.partition(":")[0] for target in targets if not target_file(target))
        names.update(lane.problem.traits.modules)
    return {"numpy", "pyarrow", *(name.partition(".")[0] for name in names)}
