"""Telling from the stack who made a call: a library, the policy, or the world that shares its process."""

import os
import sys
from types import FrameType

from pairsweep.workers.spec.job import Job
from pairsweep.workers.spec.targets import target_file

_PLAYERS = ("agents.simulator", "agents.gym", "matches.rules", "matches.spiel", "matches.zoo")
# Our modules, and our other functions, that call nothing but a problem's code.
_MODULES = tuple(f"pairsweep.workers.players.{name}" for name in _PLAYERS)
_FUNCTIONS = ("Sources.problem_object", "Referee._score")
# The modules that only pass a call on.
_OBSERVERS = (
    __name__,
    "pairsweep.workers.code.watch",
    "pairsweep.workers.code.taps",
    "pairsweep.workers.host.leftovers",
)


class Callers:
    def __init__(self, job: Job) -> None:
        targets = {target for lane in job.lanes for target in lane.problem.targets}
        self.has_world = bool(targets) or job.lanes[0].problem.traits.has_world
        policies = {lane.policy.target for lane in job.lanes if not lane.policy.commit}
        self._world_files = _files(job, targets) - _files(job, policies)

    def is_world(self, frame: FrameType | None) -> bool:
        theirs, ours = split_stack(frame)
        if ours and ours[0].f_globals["__name__"] in _MODULES:
            return True
        if any(one.f_code.co_qualname in _FUNCTIONS for one in ours):
            return True
        return any(one.f_code.co_filename in self._world_files for one in theirs)


def current_call() -> tuple[set[str], FrameType]:
    """The standard library's modules through which the current call came, and the frame that made it."""
    through = set()
    frame = sys._getframe()
    while frame.f_back:
        module = str(frame.f_globals.get("__name__"))
        package = module.partition(".")[0]
        if package in sys.stdlib_module_names:
            through.add(package)
        elif module not in _OBSERVERS:
            break
        frame = frame.f_back
    return through, frame


def split_stack(frame: FrameType | None) -> tuple[list[FrameType], list[FrameType]]:
    """The frames since pairsweep last called other code, and those before that. Each has the innermost first."""
    theirs: list[FrameType] = []
    ours: list[FrameType] = []
    while frame:
        is_ours = ours or str(frame.f_globals.get("__name__")).startswith("pairsweep.")
        (ours if is_ours else theirs).append(frame)
        frame = frame.f_back
    return theirs, ours


def _files(job: Job, targets: set[str]) -> set[str]:
    return {os.path.normpath(job.home / file) for file in map(target_file, targets) if file}
