"""A contest, from a `pahcer_config.toml`."""

import os
import re
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from pairsweep.orchestrator.actions.init.atcoder import add_generator
from pairsweep.orchestrator.actions.init.contest import Contest, cargo_binary, command_line, in_folder
from pairsweep.orchestrator.actions.init.windows import unix_path, unix_words
from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.sweep.load import read_toml
from pairsweep.workers.spec.words import fill

CONFIG = "pahcer_config.toml"
# The default pattern reads all that this one does.
_USUAL_PATTERN = r"(?m)^\s*Score\s*=\s*(?P<score>\d+)\s*$"
_JUDGE = re.compile(r"tester|judge|interact", re.IGNORECASE)
_CARGO_VALUES = ("--bin", "--manifest-path", "--features", "-F", "--package", "-p", "--profile", "--target-dir")


class _Step(BaseModel):
    program: str
    args: list[str] = []
    current_dir: str = "."
    stdin: str | None = None
    stdout: str | None = None


class _Problem(BaseModel):
    objective: str
    score_regex: str = _USUAL_PATTERN


class _Test(BaseModel):
    start_seed: int = 0
    end_seed: int = 100
    compile_steps: list[_Step] = []
    test_steps: list[_Step]


class _Config(BaseModel):
    problem: _Problem
    test: _Test


@dataclass(frozen=True)
class _Call:
    """A test step, with its paths relative to the project."""

    words: list[str]
    stdin: str | None
    stdout: str | None
    build: list[str]


def read_pahcer(folder: Path) -> Contest:
    path = folder / CONFIG
    config = _read_config(path)
    test = config.test
    contest = Contest(CONFIG, config.problem.objective.lower(), range(test.start_seed, test.end_seed))
    calls = [_call(step, folder) for step in test.test_steps]
    solver, tools = _roles(calls, path)
    files = {name: word for name, word in ((solver.stdin, "{input}"), (solver.stdout, "{output}")) if name}

    def line(call: _Call) -> str:
        return command_line([files.get(os.path.normpath(word), word) for word in call.words])

    contest.command = line(solver)
    problem: dict[str, Any] = {"input": solver.stdin} | {role: line(call) for role, call in tools.items()}
    if config.problem.score_regex != _USUAL_PATTERN:
        problem["score_pattern"] = config.problem.score_regex.replace("(?<score>", "(?P<score>")
    problem["invalid_scores"] = [] if tools else [0]
    contest.problem = problem | {"build": []}
    _add_builds(contest, test.compile_steps, solver, tools)
    inputs = (folder / fill(solver.stdin or ".", {"seed": seed}) for seed in contest.seeds)
    # Tools that are built anyway can make a holdout's inputs too.
    if not all(path.exists() for path in inputs) or (solver.stdin and contest.problem["build"]):
        add_generator(contest, folder)
    return contest


def _read_config(path: Path) -> _Config:
    try:
        config = _Config.model_validate(read_toml(path))
    except ValidationError as invalid:
        error = invalid.errors()[0]
        raise BadInput(f"{path}: {'.'.join(map(str, error['loc']))}: {error['msg']}.") from None
    test = config.test
    test.compile_steps = [_for_unix(step, path) for step in test.compile_steps]
    test.test_steps = [_for_unix(step, path) for step in test.test_steps]
    return config


def _for_unix(step: _Step, path: Path) -> _Step:
    program, *args = unix_words([step.program, *step.args], path)
    stdin, stdout = (name and unix_path(name) for name in (step.stdin, step.stdout))
    return _Step(program=program, args=args, current_dir=unix_path(step.current_dir), stdin=stdin, stdout=stdout)


def _add_builds(contest: Contest, compile_steps: list[_Step], solver: _Call, tools: dict[str, _Call]) -> None:
    """Give each build step to the problem's tools or to the solver."""
    names = {_stem(word) for call in tools.values() for word in _program(call.words)}
    for step in compile_steps:
        steps = contest.problem["build"] if _builds_tools(step, names) else contest.build
        steps.append(in_folder(os.path.normpath(step.current_dir), [step.program, *step.args]))
    contest.build += [step for step in solver.build if step not in contest.build]
    contest.problem["build"] += [step for call in tools.values() for step in call.build]


def _stem(word: str) -> str:
    return os.path.basename(word).partition(".")[0]


def _program(words: list[str]) -> list[str]:
    """The words that name a program: `./vis`, `python3 vis.py` or `java -jar tester.jar`."""
    if os.sep in words[0]:
        return words[:1]
    return words[: next((at + 1 for at, word in enumerate(words) if at and "." in word[1:]), 1)]


def _builds_tools(step: _Step, tools: set[str]) -> bool:
    places = [step.current_dir, *(arg for arg in step.args if arg.endswith("Cargo.toml"))]
    in_tools = any("tools" in Path(place).parts for place in places)
    return in_tools or any(_stem(arg) in (tools | {"gen"}) - {"python", "python3", "java", ""} for arg in step.args)


def _seeded(text: str) -> str:
    return text.replace("{SEED04}", "{seed:04}").replace("{SEED}", "{seed}")


def _call(step: _Step, folder: Path) -> _Call:
    where = os.path.normpath(step.current_dir)

    def moved(word: str) -> str:
        is_path = os.sep in word or ("." in word and os.path.isfile(folder / where / word))
        if where == "." or word.startswith(("-", os.sep)) or not is_path:
            return _seeded(word)
        path = os.path.normpath(os.path.join(where, _seeded(word)))
        return path if os.sep in path else f"./{path}"

    words = [step.program, *step.args]
    build = []
    if words[:2] == ["cargo", "run"]:
        options, arguments = _split_cargo(words[2:])
        words = [_cargo_path(options, folder / where), *arguments]
        build = [in_folder(where, ["cargo", "build", *options])]
    stdin, stdout = (name and os.path.normpath(_seeded(name)) for name in (step.stdin, step.stdout))
    return _Call([moved(word) for word in words], stdin, stdout, build)


def _split_cargo(words: list[str]) -> tuple[list[str], list[str]]:
    """Cargo's options, and its program's arguments."""
    options: list[str] = []
    while words and words[0].startswith("-") and words[0] != "--":
        taken = 2 if words[0] in _CARGO_VALUES else 1
        options = options + " ".join(words[:1]).split("=", 1) + words[1:taken]
        words = words[taken:]
    return options, words[1:] if words[:1] == ["--"] else words


def _cargo_path(options: list[str], folder: Path) -> str:
    values = dict(pairwise(options))
    package = os.path.dirname(values.get("--manifest-path", ""))
    name = values.get("--bin") or values.get("--package") or values.get("-p") or cargo_binary(folder / package)
    if not name:
        raise BadInput(f"cannot tell what `cargo run` runs in {folder}. Add --bin NAME to that step of {CONFIG}.")
    profile = values.get("--profile") or ("release" if {"--release", "-r"} & set(options) else "debug")
    target = values.get("--target-dir") or os.path.join(package, "target")
    return os.path.join(target, "debug" if profile == "dev" else profile, name)


def _roles(calls: list[_Call], path: Path) -> tuple[_Call, dict[str, _Call]]:
    """The solver, and the judge and scorer if there are any."""
    tools: dict[str, _Call] = {}
    for at, call in enumerate(calls):
        program = _program(call.words)
        scores_output = {earlier.stdout for earlier in calls[:at]} & set(map(os.path.normpath, call.words))
        if _JUDGE.search(os.path.basename(program[-1])) and not scores_output:
            # A run of the solver before its judge is of no use.
            tools["judge"], solver = _unwrap(call, len(program), path)
            calls = [solver, *calls[at + 1 :]]
            break
    if not 1 <= len(calls) <= 2:
        raise BadInput(f"{path}: expected a test step for the solver and at most one for a scorer, not {len(calls)}.")
    return calls[0], tools | ({"scorer": calls[1]} if calls[1:] else {})


def _unwrap(call: _Call, start: int, path: Path) -> tuple[_Call, _Call]:
    words = call.words
    if "-exec" in words[:-1]:
        start = words.index("-exec") + 1
        solver = words[start].split()
        after = words[start + 1 :]
    else:
        while start < len(words) and (words[start].startswith("-") or "{seed" in words[start]):
            start += 1
        solver = words[start:]
        after = []
    if not solver:
        raise BadInput(f"{path}: cannot find the solver among the arguments of {words[0]}.")
    return replace(call, words=[*words[:start], "{command}", *after]), replace(call, words=solver, build=[])
