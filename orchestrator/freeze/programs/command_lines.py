"""Checking a sweep's command lines and input paths before anything runs."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.freeze.programs.named_files import SCRIPT_SUFFIXES, is_compiled
from pairsweep.orchestrator.plan.identity import MAX_INPUTS
from pairsweep.orchestrator.plan.model import Tasks
from pairsweep.workers.spec import words
from pairsweep.workers.spec.job import Lane, Problem
from pairsweep.workers.spec.matches import read_openings
from pairsweep.workers.spec.text import suggestion


def _filled(texts: list[str], values: dict[str, Any], place: str) -> list[str]:
    for name in (name for text in texts for name in words.placeholders(text) if name not in values):
        hint = "It needs a matching entry in budgets." if name.startswith("budget") else suggestion(name, values)
        raise BadInput(f"{place}: unknown placeholder {{{name}}}. {hint} Write {{{{{name}}}}} for the text itself.")
    try:
        return [words.fill(text, values) for text in texts]
    except (ValueError, TypeError) as error:
        raise BadInput(f"{place}: a placeholder's format does not suit its value ({error}).") from None


def command_lines(lane: Lane) -> Iterator[tuple[str, list[str]]]:
    """Check each of a lane's programs, and yield its words with stand-ins for what changes between rollouts."""
    for role in words.PER_ROLLOUT:
        owner = lane.policy if role == "command" else lane.problem
        line = lane.policy.target if role == "command" else getattr(lane.problem, role)
        if line:
            yield role, _checked_words(line, role, lane, f"{owner.place}.{role}")


def _checked_words(line: str, role: str, lane: Lane, place: str) -> list[str]:
    changing = words.PER_ROLLOUT[role]
    values = words.params(lane, role)
    for name, value in values.items():
        if name in changing or name in words.limits(lane):
            raise BadInput(f'{place}: a param cannot be named "{name}", which is a placeholder already.')
        if not name or "=" in name or "\0" in name + words.as_text(value):
            raise BadInput(f"{place}: the param {name!r} cannot be an environment variable.")
    if "input" in words.placeholders(line) and not (lane.problem.input or lane.problem.generator):
        raise BadInput(f"{place}: {{input}} needs input or generator under [problem].")
    split = words.split(line)
    if set(words.placeholders(split[0])) & set(changing):
        raise BadInput(f"{place}: the first word must name one program for every seed.")
    filled = _filled(split, values | words.limits(lane) | dict.fromkeys(changing, "") | {"seed": -1}, place)
    if role == "command" and filled[:2] == ["cargo", "run"]:
        mend = 'Use build = "cargo build --release" and command = "target/release/NAME".'
        raise BadInput(f"{place}: `cargo run` would build on the solver's clock. {mend}")
    return filled


def require_program(line: list[str], folder: Path, place: str, mend: str) -> None:
    name = line[0]
    program = words.locate(name, folder)
    if program is None and os.sep in name:
        raise BadInput(f"{place}: there is no file {name} in {folder}. {mend}")
    if program is None:
        raise BadInput(f"{place}: there is no program {name}, on PATH or in {folder}.")
    if program == os.path.join(folder, name):
        with open(program, "rb") as file:
            start = file.read(1000)
        if not start.startswith(b"#!") and not is_compiled(start):
            raise BadInput(f"{place}: {name} is text with no #! line. Compile it, or put its interpreter before it.")
    elif (script := _script_of(line)) and not os.path.isfile(folder / script):
        raise BadInput(f"{place}: there is no file {script} in {folder}.")


def _script_of(line: list[str]) -> str | None:
    """What an interpreter is told to run. After an option that may change folder or hold code, nobody can tell."""
    word = next((word for word in line[1:] if word not in ("-u", "-O", "-S", "-jar")), "")
    return word if word.endswith(SCRIPT_SUFFIXES) and not word.startswith("-") else None


def openings_file(problem: Problem, home: Path) -> str:
    path = os.path.normpath(home / (problem.openings or ""))
    try:
        read_openings(Path(path))
    except ValueError as error:
        raise BadInput(f"{problem.place}.openings: {error}") from None
    return path


def input_files(problem: Problem, tasks: Tasks, home: Path) -> set[str]:
    if not problem.input:
        return set()
    place = f"{problem.place}.input"
    seeds = tasks.seeds.values
    if "seed" not in words.placeholders(problem.input):
        seeds = seeds[:1]
    if len(seeds) > MAX_INPUTS:
        raise BadInput(
            f"{place}: {len(seeds):,} input files are too many. The limit is {MAX_INPUTS:,}; use a generator."
        )
    _filled([problem.input], problem.params | {"seed": 0}, place)
    paths = {seed: words.input_path(problem, home, seed) for seed in seeds}
    missing = [seed for seed, path in paths.items() if not os.path.isfile(path)]
    if missing and not problem.generator:
        others = f", as are {len(missing) - 1:,} more" if len(missing) > 1 else ""
        raise BadInput(
            f"{place}: {os.path.relpath(paths[missing[0]], home)} (seed {missing[0]}) is missing "
            f"from {home}{others}. Make the inputs, run fewer seeds, or add a generator."
        )
    return set(paths.values()) - {paths[seed] for seed in missing}
