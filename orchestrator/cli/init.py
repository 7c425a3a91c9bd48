from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option


class Template(StrEnum):
    function = "function"
    simulator = "simulator"
    gymnasium = "gymnasium"
    game = "game"


class Objective(StrEnum):
    max = "max"
    min = "min"


def init(
    folder: Annotated[Path, Argument(metavar="FOLDER", help="Where to write it.")] = Path(),
    template: Annotated[Template | None, Option(help="Start from a small Python example.")] = None,
    time_limit: Annotated[str | None, Option(metavar="2s", help="The deadline of each rollout.")] = None,
    objective: Annotated[Objective | None, Option(case_sensitive=False, help="Which way is better.")] = None,
    command: Annotated[str | None, Option(help="How to run a contest solver, if init cannot tell.")] = None,
    build: Annotated[list[str] | None, Option(help="A step that builds it. May be repeated.")] = None,
) -> None:
    """Write a sweep.toml: from pahcer_config.toml, AtCoder's tools folder, or a template."""
    from pairsweep.orchestrator.actions.init.write import Answers, write_project
    from pairsweep.orchestrator.text import command as spelled_command
    from pairsweep.workers.spec.text import printable

    answers = Answers(template and template.value, time_limit, objective and objective.value, command, build or [])
    written = write_project(folder, answers)
    print(printable(f"Wrote {', '.join(map(str, written))}. Next:"))
    print(printable(f"  {spelled_command('run', *([] if folder == Path() else written[:1]))}"))
