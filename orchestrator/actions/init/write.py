"""Deciding what kind of project a folder holds, and writing its files."""

import re
import sys
import tomllib
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path

import tomlkit

from pairsweep.orchestrator.actions.init.atcoder import has_tools, read_tools
from pairsweep.orchestrator.actions.init.contest import Contest, sweep_text
from pairsweep.orchestrator.actions.init.generator import drop_wrong_generator
from pairsweep.orchestrator.actions.init.pahcer import CONFIG, read_pahcer
from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.freeze.git import GitRefusal, ask_git
from pairsweep.orchestrator.notices import notice
from pairsweep.orchestrator.sweep.load import parse_sweep
from pairsweep.orchestrator.sweep.units import parse_seconds


@dataclass(frozen=True)
class Answers:
    """What the user has said on the command line."""

    template: str | None = None
    time_limit: str | None = None
    objective: str | None = None
    command: str | None = None
    build: list[str] = field(default_factory=list)


def write_project(folder: Path, answers: Answers) -> list[Path]:
    """Write sweep.toml, and a template's policies. Nothing is written if any of them exists."""
    _refuse_existing([folder / "sweep.toml"])
    if answers.template is None and (folder / CONFIG).is_file():
        texts = _contest_files(read_pahcer(folder), folder, answers)
    elif answers.template is None and has_tools(folder):
        texts = _contest_files(read_tools(folder, answers.command), folder, answers)
    elif answers.command or answers.build:
        raise BadInput(f"--command and --build are for a folder with {CONFIG} or AtCoder's tools, without --template.")
    else:
        texts = _template_files(answers)
    _refuse_existing([folder / name for name in texts])
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in texts.items():
            with open(folder / name, "x", encoding="utf-8") as file:
                file.write(text)
    except OSError as error:
        raise BadInput(f"cannot write {error.filename}: {error.strerror}.") from None
    return [folder / name for name in texts]


def _refuse_existing(paths: list[Path]) -> None:
    for path in paths:
        if path.exists() or path.is_symlink():
            raise BadInput(f"{path} exists, and init never overwrites. Move it, or give init another folder.")


def _template_files(answers: Answers) -> dict[str, str]:
    prefix = f"{answers.template or 'function'}."
    texts = {}
    for file in sorted((files(__package__) / "templates").iterdir(), key=lambda file: "sweep" not in file.name):
        if file.name.startswith(prefix):
            texts[file.name.removeprefix(prefix).removesuffix(".template")] = file.read_text(encoding="utf-8")
    sweep = tomlkit.parse(texts["sweep.toml"])
    if answers.objective:
        sweep["objective"] = answers.objective
    if answers.time_limit:
        sweep["deadline"] = _answer(answers.time_limit, "", "--time-limit 2s", _time_limit)
    parse_sweep(sweep.unwrap(), "the template")
    return texts | {"sweep.toml": tomlkit.dumps(sweep)}


def _contest_files(contest: Contest, folder: Path, answers: Answers) -> dict[str, str]:
    given = answers.objective or contest.objective
    limit = _answer(answers.time_limit, "What is the time limit, such as 2s?", "--time-limit 2s", _time_limit)
    contest.objective = _answer(given, "Is the best score the max or the min?", "--objective max|min", _objective)
    contest.command = answers.command or contest.command
    contest.build = answers.build or contest.build
    drop_wrong_generator(contest, folder)
    text = sweep_text(contest, limit, _has_commits(folder))
    parse_sweep(tomllib.loads(text), f"cannot convert {contest.origin}")
    return {"sweep.toml": text}


def _has_commits(folder: Path) -> bool:
    try:
        ask_git(folder, "log", "-1", "--format=")
    except GitRefusal as refusal:
        notice(f"There is no git commit to compare with yet, so the sweep only scores the working tree. {refusal}")
        return False
    return True


def _time_limit(text: str) -> str:
    text = text.strip() + ("s" if re.fullmatch(r"[\d.]+", text.strip()) else "")
    parse_seconds(text)
    return text


def _objective(text: str) -> str:
    if (word := text.strip().lower()) not in ("max", "min"):
        raise ValueError(f'"{text}" is neither max nor min.')
    return word


def _answer(given: str | None, question: str, option: str, parse: Callable[[str], str]) -> str:
    if given is None and not sys.stdin.isatty():
        raise BadInput(f"{question} Say so with {option}.")
    while True:
        try:
            return parse(input(f"{question} ") if given is None else given)
        except ValueError as error:
            if given is not None:
                raise BadInput(f"{option.split()[0]}: {error}") from None
            notice(str(error))
