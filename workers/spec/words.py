"""Command lines as lists of words with placeholders. No shell sees them, so a value is always one word."""

import json
import os
import re
import shlex
import shutil
from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from pairsweep.workers.spec.job import Lane, Problem

# `{{name}}` is a literal `{name}`, and `${NAME}` belongs to a shell that the user asked for.
_PLACEHOLDER = re.compile(r"\{(\{\w+(?::[^{}]*)?\})\}|(?<!\$)\{([^\W\d]\w*)(?::([\w.<>^+,#%-]*))?\}")
_SHELL_OPERATOR = re.compile(r"[<|;]|\|\||&&?|[12&]?>.*|<[\w./{].*")

# The placeholders that change from one rollout to the next, for each kind of program.
PER_ROLLOUT = {
    "command": ("seed", "input", "output"),
    "generator": ("seed", "seeds", "input"),
    "scorer": ("seed", "input", "output"),
    "judge": ("seed", "input", "output", "command"),
    "referee": ("seed", "p1", "p2", "opening"),
}
# The label under which a rollout records how its input begins.
FIRST_LINE = "input_line"
FIRST_LINE_BYTES = 200


def split(line: str) -> list[str]:
    """Raises `ValueError` for a line that only a shell could run."""
    try:
        words = shlex.split(line)
    except ValueError as error:
        raise ValueError(f"{str(error).lower()} in: {line}") from None
    if not words or "\0" in line:
        raise ValueError("it names no program.")
    for word in re.sub(r"""'[^']*'|"[^"]*"|\\.""", "_", line).split():
        if _SHELL_OPERATOR.fullmatch(word):
            raise ValueError(
                f'no shell runs this line, so "{word}" cannot work. The input is on stdin and stdout is kept '
                "already. For anything else, name a script."
            )
    if re.fullmatch(r"\w+=.*", words[0]):
        raise ValueError(f'no shell runs this line. Write "env {words[0]} ...", or give it as params.')
    return words


def placeholders(text: str) -> Iterator[str]:
    return (found[2] for found in _PLACEHOLDER.finditer(text) if found[2])


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


@lru_cache(4096)
def _parsed(word: str) -> tuple[str, list[tuple[str, ...]]]:
    """The text before the first placeholder; then each one's groups, and the text after it."""
    first, *rest = _PLACEHOLDER.split(word)
    return first, [tuple(rest[at : at + 4]) for at in range(0, len(rest), 4)]


def fill(word: str, values: Mapping[str, Any]) -> str:
    text, fields = _parsed(word)
    for literal, name, spec, after in fields:
        text += (literal or (format(values[name], spec) if spec else as_text(values[name]))) + after
    return text


def is_seeds_input(problem: Problem, home: Path | str, path: Path | str) -> bool:
    """Whether a file is some seed's input. Those are compared seed by seed."""
    if not problem.input:
        return False
    path = os.path.normpath(path)
    seeds = {0, *map(int, re.findall(r"[0-9]+", path.removeprefix(str(home))))}
    return any(input_path(problem, home, seed) == path for seed in seeds)


def input_path(problem: Problem, home: Path | str, seed: int) -> str:
    assert problem.input
    return os.path.normpath(os.path.join(home, fill(problem.input, problem.params | {"seed": seed})))


def _plain(number: float) -> float | int:
    return int(rounded) if (rounded := round(float(number), 6)).is_integer() else rounded


def limits(lane: Lane) -> dict[str, Any]:
    """What a program is told of its deadline and budget."""
    told: dict[str, Any] = {"deadline_ms": _plain(lane.deadline * 1e3)}
    if budget := lane.budget:
        told["budget"] = budget.text
        if budget.seconds is None:
            told["budget_sims"] = budget.simulations
        else:
            told |= {"budget_ms": _plain(budget.seconds * 1e3), "budget_s": _plain(budget.seconds)}
    return told


def params(lane: Lane, role: str) -> dict[str, Any]:
    """The problem's tools never see a policy's params, so that both sides are scored alike."""
    return lane.problem.params | lane.policy.params if role == "command" else lane.problem.params


def invalid_scores(problem: Problem) -> tuple[float, ...]:
    """The scores that mean "invalid answer". By default, those of Topcoder's testers or else of AtCoder's tools."""
    if problem.invalid_scores is not None:
        return problem.invalid_scores
    if problem.judge and "-exec" in split(problem.judge):
        return (-1,)
    return (0, -1) if problem.scorer or problem.judge else ()


def locate(name: str, folder: Path | str) -> str | None:
    """Find the program that a line's first word means: that file in `folder`, or else one on PATH."""
    local = os.path.join(folder, name)
    if os.path.isfile(local):
        return local
    return None if os.sep in name else shutil.which(name)


def first_line(start: bytes) -> str:
    """The first line of an input, from its first `FIRST_LINE_BYTES`. A value that those cut short is left out."""
    line, ended, _ = start.decode("utf-8-sig", errors="replace").lstrip().partition("\n")
    values = line.split()
    return " ".join(values if ended or len(start) < FIRST_LINE_BYTES else values[:-1])
