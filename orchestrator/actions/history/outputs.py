"""Writing the outputs that a run kept as files, for a visualiser."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from pairsweep.orchestrator.actions.history.finding import Found
from pairsweep.orchestrator.actions.history.recording import describe
from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.files import replace_file
from pairsweep.orchestrator.notices import notice
from pairsweep.orchestrator.plan.model import Tasks
from pairsweep.orchestrator.store.history import History, Version
from pairsweep.orchestrator.store.run import Run
from pairsweep.orchestrator.sweep.schema import Sweep
from pairsweep.orchestrator.text import listing
from pairsweep.workers.spec.text import LEFT_OUT, counted, one_line


@dataclass(frozen=True)
class Written:
    files: list[Path]
    # The seeds whose output was too long to be kept whole. They get no file.
    too_long: list[int]


def check_output_folder(sweep: Sweep, home: Path, to: Path) -> None:
    """Refuse a folder in which files named 0000.txt would replace the problem's inputs."""
    if to.exists() and not to.is_dir():
        raise BadInput(f"{to} is a file. Name a folder for the outputs, such as out.")
    for problem in filter(None, (sweep.problem, *sweep.problems.values())):
        if problem.input and os.path.realpath(home / os.path.dirname(problem.input)) == os.path.realpath(to):
            raise BadInput(f"{to} holds the problem's inputs. Name another folder for the outputs, such as out.")


def write_outputs(found: Found, to: Path) -> Written:
    """Write a version's output on each seed as 0000.txt, in place of any file of that name."""
    if not (run := found.run):
        raise BadInput(f"the run of {found.version.name} is gone, and its outputs with it.")
    tasks = run.plan.tasks
    if any(problem.keep_output != "all" for problem in tasks.problems):
        raise BadInput(f'{run.path} did not keep its outputs. Run with --outputs out, or keep_output = "all".')
    check_output_folder(run.plan.sweep, run.home, to)
    folders = _folders(tasks, found.version.policy, to)
    written = Written([], [])
    try:
        for rows in run.folder.read_rows(("seed", "output", "lane")):
            for row in (row for row in rows.to_pylist() if row["lane"] in folders):
                path = folders[row["lane"]] / f"{row['seed']:04}.txt"
                path.parent.mkdir(parents=True, exist_ok=True)
                if LEFT_OUT in (output := row["output"] or b""):
                    path.unlink(missing_ok=True)  # an earlier version's would pass for this one's
                    written.too_long.append(row["seed"])
                else:
                    replace_file(path, output, durable=False)
                    written.files.append(path)
    except OSError as error:
        raise BadInput(f"cannot write to {error.filename or to}: {error.strerror}.") from None
    notice(one_line(f"Wrote {counted(len(written.files), 'output')} of {found.version.name} to {to}"))
    if seeds := list(map(str, sorted(written.too_long))):
        notice(f"Too long to keep: the output on seed {listing(seeds)}. `pairsweep replay` gives it whole.")
    return Written(sorted(written.files), sorted(written.too_long))


def write_candidates_outputs(run: Run, to: Path) -> None:
    """Write the outputs of a run's one candidate to the folder, or of several to a folder each."""
    history = History(run.home)
    record = history.record(run.plan.id) or describe(run)
    for name in record.candidates:
        folder = to / _as_folder(name) if len(record.candidates) > 1 else to
        write_outputs(Found(Version(record, name), history, run), folder)


def _as_folder(name: str | None) -> str:
    return re.sub(r"^\.|[^\w.=,-]", "_", str(name))


def _folders(tasks: Tasks, policy: str, to: Path) -> dict[int, Path]:
    """By lane. Several problems or budgets get a folder each."""
    folders = {}
    for index, lane in enumerate(tasks.lanes):
        parts = [lane.problem.name] if len(tasks.problems) > 1 else []
        if lane.budget and len(tasks.budgets) > 1:
            parts.append(lane.budget.text)
        if lane.policy.name == policy:
            folders[index] = to.joinpath(*map(_as_folder, parts))
    return folders
