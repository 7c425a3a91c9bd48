"""Building a sweep's programs, checking their command lines, and freezing the files that they name."""

import os
import shutil
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from pairsweep.orchestrator.errors import BadInput, suggestion
from pairsweep.orchestrator.plan.fingerprints import Dependencies
from pairsweep.orchestrator.plan.model import Tasks
from pairsweep.orchestrator.plan.programs.builds import build, cache_folder, exclusively
from pairsweep.orchestrator.plan.programs.named_files import mentioned, named_files
from pairsweep.orchestrator.plan.programs.versions import COPIED_BYTES
from pairsweep.workers.commands import words
from pairsweep.workers.job import Lane, Policy, Problem

MAX_INPUTS = 200_000
_SOURCE_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".rs", ".go", ".java", ".kt", ".cs", ".nim", ".zig", ".hs")


def prepare_programs(tasks: Tasks, home: Path, found: Dependencies) -> set[str]:
    """Build what the working tree needs, and add every program's files to `found`. Returns those that were built."""
    lanes = [lane for lane in tasks.lanes if lane.policy.kind == "command"]
    lines = {(lane.policy.name, lane.problem.name, lane.budget): dict(_command_lines(lane)) for lane in lanes}
    unbuilt = [policy for policy in tasks.policies if policy.build and not policy.commit]
    collector = _Collector(home, found)
    building = unbuilt or any(problem.build for problem in tasks.problems)
    with exclusively(cache_folder(home) / "build.lock") if building else nullcontext():
        for steps, problem in {problem.build: problem for problem in tasks.problems}.items():
            build(steps, home, _problem_place(problem))
        groups: dict[tuple[str, ...], list[Lane]] = {policy.build: [] for policy in unbuilt} | {(): []}
        for lane in lanes:
            groups[() if lane.policy.commit else lane.policy.build].append(lane)
        for steps, members in groups.items():
            if steps:
                build(steps, home, _policy_place(next(policy for policy in unbuilt if policy.build == steps)))
            # At once, so that a later build of the same file cannot pass for this one.
            for lane in members:
                collector.add_policy(lane.policy, lines[lane.policy.name, lane.problem.name, lane.budget]["command"])
        for lane in {(lane.problem.name, lane.budget): lane for lane in lanes}.values():
            collector.add_tools(lane.problem, lines[lane.policy.name, lane.problem.name, lane.budget])
    for problem in tasks.problems if lanes else ():
        found.problems.setdefault(problem.name, set()).update(_inputs(problem, tasks, home))
    return collector.built


def _policy_place(policy: Policy) -> str:
    return f"policies.{policy.grid or policy.name}"


def _problem_place(problem: Problem) -> str:
    return f"problems.{problem.name}" if problem.name else "problem"


def _filled(texts: list[str], values: dict[str, Any], place: str) -> list[str]:
    for name in (name for text in texts for name in words.placeholders(text) if name not in values):
        hint = "It needs a matching entry in budgets." if name.startswith("budget") else suggestion(name, values)
        raise BadInput(f"{place}: unknown placeholder {{{name}}}. {hint} Write {{{{{name}}}}} for the text itself.")
    try:
        return [words.fill(text, values) for text in texts]
    except (ValueError, TypeError) as error:
        raise BadInput(f"{place}: a placeholder's format does not suit its value ({error}).") from None


def _command_lines(lane: Lane) -> Iterator[tuple[str, list[str]]]:
    """The words of each of a lane's programs, with stand-ins for what changes from rollout to rollout."""
    problem = lane.problem
    for role, changing in words.PER_ROLLOUT.items():
        line = lane.policy.target if role == "command" else getattr(problem, role)
        if not line:
            continue
        place = f"{_policy_place(lane.policy) if role == 'command' else _problem_place(problem)}.{role}"
        values = words.params(lane, role)
        for name, value in values.items():
            if name in changing or name in words.limits(lane):
                raise BadInput(f'{place}: a param cannot be named "{name}", which is a placeholder already.')
            if not name or "=" in name or "\0" in name + words.as_text(value):
                raise BadInput(f"{place}: the param {name!r} cannot be an environment variable.")
        if "input" in words.placeholders(line) and not (problem.input or problem.generator):
            raise BadInput(f"{place}: {{input}} needs input or generator under [problem].")
        split = words.split(line)
        if set(words.placeholders(split[0])) & set(changing):
            raise BadInput(f"{place}: the first word must name one program for every seed.")
        values = values | words.limits(lane) | dict.fromkeys(changing, "") | {"seed": -1}
        filled = _filled(split, values, place)
        if role == "command" and filled[:2] == ["cargo", "run"]:
            mend = 'Use build = "cargo build --release" and command = "target/release/NAME".'
            raise BadInput(f"{place}: `cargo run` would build on the solver's clock. {mend}")
        yield role, filled


class _Collector:
    def __init__(self, home: Path, found: Dependencies) -> None:
        self._home, self._found = home, found
        self.built: set[str] = set()
        self._named: dict[tuple[str, ...], set[str]] = {}
        # For each frozen file, the build steps after which it was read.
        self._steps: dict[str, tuple[str, ...]] = {}

    def add_policy(self, policy: Policy, line: list[str]) -> None:
        folder, place = Path(os.path.normpath(self._home / policy.folder)), _policy_place(policy)
        values = [value for value in policy.params.values() if isinstance(value, str) and not os.path.isabs(value)]
        if policy.commit and not policy.build:
            mend = "A revision has only its committed files, so give it a build step."
        else:
            mend = "Its build did not make it." if policy.build else "Compile it, or give it a build step."
        _require_program(line[0], folder, f"{place}.command", mend)
        files = self._freeze(line + values, folder, () if policy.commit else policy.build, place)
        self._found.policies.setdefault(policy.name, set()).update(files)

    def add_tools(self, problem: Problem, lines: dict[str, list[str]]) -> None:
        place = _problem_place(problem)
        for role in lines.keys() - {"command"}:
            _require_program(lines[role][0], self._home, f"{place}.{role}", f"Compile it, or add build to [{place}].")
            files = self._freeze(lines[role], self._home, problem.build, place)
            self._found.problems.setdefault(problem.name, set()).update(files)

    def _freeze(self, line: list[str], folder: Path, steps: tuple[str, ...], place: str) -> set[str]:
        frozen, key = self._found.frozen, (str(folder), *line)
        try:
            files = self._named[key] = self._named.get(key) or named_files(line, folder)
            for path in files:
                if self._steps.get(path) == steps or (path in frozen and not steps):
                    continue
                if os.path.getsize(path) > COPIED_BYTES and not os.access(path, os.X_OK):
                    continue
                text, self._steps[path] = Path(path).read_bytes(), steps
                if frozen.setdefault(path, text) != text:
                    name = os.path.relpath(path, self._home)
                    raise BadInput(f"{place}: its build overwrites {name}, which another policy runs. Rename one.")
                if steps and b"\0" in text[:1000]:
                    self.built.add(path)
            # The run keeps what was compiled, and `resume` notices when it has been edited.
            for source in mentioned("\n".join(steps), folder):
                if source.suffix in _SOURCE_SUFFIXES and os.path.normpath(source) not in frozen:
                    frozen[os.path.normpath(source)] = source.read_bytes()
        except OSError as error:
            raise BadInput(f"{place}: cannot read {error.filename}: {error.strerror}.") from None
        return files


def _require_program(name: str, folder: Path, place: str, mend: str) -> None:
    if os.path.isfile(folder / name):
        return
    if os.sep in name:
        raise BadInput(f"{place}: there is no file {name} in {folder}. {mend}")
    if not shutil.which(name):
        raise BadInput(f"{place}: there is no program {name}, on PATH or in {folder}.")


def _inputs(problem: Problem, tasks: Tasks, home: Path) -> set[str]:
    if not problem.input:
        return set()
    place, seeds = f"{_problem_place(problem)}.input", tasks.seeds.values
    if "seed" not in words.placeholders(problem.input):
        seeds = seeds[:1]
    if len(seeds) > MAX_INPUTS:
        raise BadInput(
            f"{place}: {len(seeds):,} input files are too many. The limit is {MAX_INPUTS:,}; use a generator."
        )
    _filled([problem.input], problem.params | {"seed": 0}, place)
    names = {seed: words.fill(problem.input, problem.params | {"seed": seed}) for seed in seeds}
    paths = {seed: os.path.normpath(os.path.join(home, name)) for seed, name in names.items()}
    missing = [seed for seed, path in paths.items() if not os.path.isfile(path)]
    if missing and not problem.generator:
        others = f", as are {len(missing) - 1:,} more" if len(missing) > 1 else ""
        raise BadInput(
            f"{place}: {names[missing[0]]} (seed {missing[0]}) is missing from {home}{others}. "
            "Make the inputs, run fewer seeds, or add a generator."
        )
    return set(paths.values()) - {paths[seed] for seed in missing}
