"""Building a sweep's programs and freezing the files that they name."""

import os
import time
from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.freeze.fingerprints import Dependencies, refuse_large, texts_in
from pairsweep.orchestrator.freeze.programs.builds import build
from pairsweep.orchestrator.freeze.programs.command_lines import (
    command_lines,
    input_files,
    openings_file,
    require_program,
)
from pairsweep.orchestrator.freeze.programs.named_files import is_compiled, named_files
from pairsweep.orchestrator.freeze.programs.settled import build_settled
from pairsweep.orchestrator.freeze.programs.sources import build_sources
from pairsweep.orchestrator.freeze.programs.versions import COPIED_BYTES
from pairsweep.orchestrator.plan.model import Tasks
from pairsweep.orchestrator.store.cache import cache_folder, exclusively
from pairsweep.workers.spec.job import Lane, Policy, Problem

# File times are coarser than the clock.
_CLOCK_SLACK = 0.05


class _Programs(NamedTuple):
    lane: Lane
    # The words of each of its programs, by role.
    lines: dict[str, list[str]]


def prepare_programs(tasks: Tasks, home: Path, found: Dependencies, kept: Mapping[str, bytes]) -> None:
    """Build what the working tree needs, and add every program's files to `found`.

    `kept` are an earlier run's copies, which stand for what the builds make now.
    """
    lanes = [_Programs(lane, dict(command_lines(lane))) for lane in tasks.lanes if lane.policy.traits.runs_in_child]
    # Each list of steps is run once, whoever shares it. A revision was built when it was checked out.
    problem_builds = {problem.build: problem.place for problem in tasks.problems if problem.build}
    policy_builds: dict[tuple[str, ...], str] = {}
    for policy in tasks.policies:
        if _steps_in_place(policy):
            policy_builds.setdefault(policy.build, policy.place)
    with exclusively(cache_folder(home) / "build.lock") if problem_builds or policy_builds else nullcontext():
        collector = _Collector(home, found, kept)
        for steps, place in problem_builds.items():
            build(steps, home, place)
        for steps, place in (*policy_builds.items(), ((), "")):
            collector.build(steps, place)
            # At once, so that a later build of the same file cannot pass for this one.
            collector.add_policies(lanes, steps)
        collector.add_problems(lanes)
    if lanes:
        for problem in tasks.problems:
            found.inputs |= input_files(problem, tasks, home)
            if problem.openings:
                found.problems.setdefault(problem.name, set()).add(openings_file(problem, home))


def _steps_in_place(policy: Policy) -> tuple[str, ...]:
    """The build steps that run in the working tree."""
    return () if policy.commit else policy.build


class _Collector:
    def __init__(self, home: Path, found: Dependencies, kept: Mapping[str, bytes]) -> None:
        self._home = home
        self._found = found
        self._kept = kept
        self._began = time.time()
        self._named: dict[tuple[str, ...], set[str]] = {}
        self._built_from: dict[tuple[tuple[str, ...], Path], set[str]] = {}
        # For each frozen file, the build steps after which it was read.
        self._steps: dict[str, tuple[str, ...]] = {}

    def build(self, steps: tuple[str, ...], place: str) -> None:
        if steps:
            self._built_from[steps, Path(os.path.normpath(self._home))] = build_settled(steps, self._home, place)

    def _sources(self, steps: tuple[str, ...], folder: Path) -> set[str]:
        if (steps, folder) not in self._built_from:
            self._built_from[steps, folder] = build_sources(steps, folder)
        return self._built_from[steps, folder]

    def add_policies(self, lanes: list[_Programs], steps: tuple[str, ...]) -> None:
        """Add the solvers that these steps have just built."""
        for lane, lines in lanes:
            if _steps_in_place(lane.policy) == steps:
                self._add_policy(lane.policy, lines["command"])

    def add_problems(self, lanes: list[_Programs]) -> None:
        for lane, lines in {(one.lane.problem.name, one.lane.budget): one for one in lanes}.values():
            self._add_tools(lane.problem, lines)

    def _add_policy(self, policy: Policy, line: list[str]) -> None:
        folder = Path(os.path.normpath(self._home / policy.folder))
        place = policy.place
        values = [text for text in texts_in(policy.params) if not os.path.isabs(text)]
        if policy.commit and not policy.build:
            mend = "A revision has only its committed files, so give it a build step."
        else:
            mend = "Its build did not make it." if policy.build else "Compile it, or give it a build step."
        require_program(line, folder, f"{place}.command", mend)
        if policy.build and not policy.commit:
            self._refuse_stale(line[0], policy.build, folder, place)
        files = self._freeze(line + values, folder, _steps_in_place(policy), place)
        self._found.policies.setdefault(policy.name, set()).update(files)

    def _add_tools(self, problem: Problem, lines: dict[str, list[str]]) -> None:
        place = problem.place
        for role in lines.keys() - {"command"}:
            require_program(lines[role], self._home, f"{place}.{role}", f"Compile it, or add build to [{place}].")
            files = self._freeze(lines[role], self._home, problem.build, place)
            self._found.problems.setdefault(problem.name, set()).update(files)

    def _refuse_stale(self, name: str, steps: tuple[str, ...], folder: Path, place: str) -> None:
        """As when the build writes `solver`, and the command is last week's `a.out`."""
        program = folder / name
        sources = {path for path in self._sources(steps, folder) if os.path.basename(path) in " ".join(steps)}
        if not sources or not program.is_file() or not is_compiled(program.read_bytes()):
            return
        if program.stat().st_mtime < min(self._began - _CLOCK_SLACK, *map(os.path.getmtime, sources)):
            raise BadInput(
                f"{place}: {name} is older than {os.path.relpath(min(sources), folder)}, and its build did not "
                "renew it. Check that build writes the file that command runs."
            )

    def _freeze(self, line: list[str], folder: Path, steps: tuple[str, ...], place: str) -> set[str]:
        """Freeze the files that a line names, and return them. What else a program reads shows when it runs."""
        frozen = self._found.frozen
        key = (str(folder), *line)
        try:
            files = self._named[key] = self._named.get(key) or named_files(line, folder)
            for path in files:
                self._freeze_file(path, steps, place)
            # The run keeps what was compiled, and `resume` notices when it has been edited.
            for source in self._sources(steps, folder) - frozen.keys():
                frozen[source] = Path(source).read_bytes()
        except OSError as error:
            raise BadInput(f"{place}: cannot read {error.filename}: {error.strerror}.") from None
        self._found.named.setdefault(place, set()).update(files)
        return files

    def _freeze_file(self, path: str, steps: tuple[str, ...], place: str) -> None:
        frozen = self._found.frozen
        if self._steps.get(path) == steps or (path in frozen and not steps):
            return
        if os.path.getsize(path) > COPIED_BYTES and not os.access(path, os.X_OK):
            return
        refuse_large(os.path.getsize(path))
        text = self._kept.get(path) or Path(path).read_bytes()
        self._steps[path] = steps
        if frozen.setdefault(path, text) != text:
            name = os.path.relpath(path, self._home)
            raise BadInput(f"{place}: its build overwrites {name}, which another policy runs. Rename one.")
        if steps and is_compiled(text):
            self._found.built.add(path)
