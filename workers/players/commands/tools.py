"""A problem's inputs, scorer and judge. What goes wrong with them is the set-up's fault, never a policy's."""

import os
import re
import shutil
from collections.abc import Mapping
from math import isfinite
from pathlib import Path
from time import monotonic
from typing import Any

from pairsweep.workers.players.base import Workplace
from pairsweep.workers.players.commands.disk import require_writable
from pairsweep.workers.players.commands.program import Ending, Program
from pairsweep.workers.players.commands.scores import Score, ScoreReader, is_score_line
from pairsweep.workers.players.commands.streams import SIZE_LIMIT
from pairsweep.workers.spec import words
from pairsweep.workers.spec.faults import Failure, SetupFault, Status
from pairsweep.workers.spec.job import Lane
from pairsweep.workers.system.processes import ending as how_it_ended
from pairsweep.workers.system.processes import kill_descendants

_CANNOT_LOAD = re.compile(r"error while loading shared libraries|version `\w+_[\d.]+' not found")


def tool_limit(lane: Lane) -> float:
    """The seconds that a generator or scorer may take."""
    return max(lane.deadline, 60.0)


def broken(tool: Program, seed: int, what: str, mend: str = "") -> SetupFault:
    require_writable(Path(tool.stdout.path).parent)  # or what it printed was lost
    said = "".join(f"\n  {line}" for line in tool.said())
    text = f"the {tool.role} `{tool.line}` {what} on seed {seed}. This is not counted against a policy. {mend}"
    return SetupFault(text.strip() + (f"\nIt printed:{said}" if said else ""))


def run_tool(tool: Program, lane: Lane, values: Mapping[str, Any], stdin: str = os.devnull) -> Ending:
    limit = monotonic() + tool_limit(lane)

    def on_tick() -> None:
        if monotonic() > limit:
            raise broken(tool, values["seed"], f"did not finish in {tool_limit(lane):g} s")

    try:
        return tool.run(values, stdin, on_tick)
    finally:
        kill_descendants()


class Inputs:
    """The input of each seed: its file if there was one when the plan was frozen, or else the generator's."""

    def __init__(self, lane: Lane, workplace: Workplace, generator: Program | None) -> None:
        self._lane = lane
        self._workplace = workplace
        self._generator = generator
        job = workplace.job
        self._home = str(job.home)
        self._project = os.path.join(os.path.normpath(job.project), "")
        # The lanes of one problem share this folder, and meet each seed one after another.
        self._generated = workplace.scratch / f"inputs-{(lane.problem.name or '').encode().hex()[:200]}"

    def path(self, seed: int) -> str:
        problem = self._lane.problem
        if problem.input:
            path = words.input_path(problem, self._home, seed)
            if path.removeprefix(self._project) in self._workplace.job.watched:
                self._workplace.sources.unchanged.verify(path)
                return path
            if not self._generator:
                if not os.path.exists(path):
                    raise SetupFault(f"seed {seed} has no input: {path} is missing.")
                return path
        return self._generate(self._generator, seed) if self._generator else os.devnull

    def _generate(self, generator: Program, seed: int) -> str:
        path = self._generated / f"{seed:04}.txt"
        if path.exists():
            return str(path)
        self._generated.mkdir(exist_ok=True)
        for old in self._generated.iterdir():
            old.unlink()
        generator.clear([generator.stdout])
        seeds = self._generated / "seeds.txt"
        named = self._generated / "input.txt"
        if "seeds" in generator.uses:
            seeds.write_text(f"{seed}\n")
        ending = run_tool(generator, self._lane, {"seed": seed, "seeds": str(seeds), "input": str(named)})
        require_writable(self._workplace.scratch)
        if ending.code:
            raise broken(generator, seed, str(ending))
        if generator.stdout.size() > SIZE_LIMIT:
            raise broken(generator, seed, f"printed over {SIZE_LIMIT >> 20} MiB", "Have it write to {input}.")
        places = [named, Path(generator.stdout.path)]
        if generator.view.is_written(first := os.path.join(generator.folder, "in/0000.txt")):
            places.insert(1, Path(generator.view.path(first)))
        for made in places:
            if made.is_file() and made.stat().st_size:
                return str(shutil.copyfile(made, path) if made.is_relative_to(generator.workdir) else made.rename(path))
        raise broken(generator, seed, "made no input", "It should print it, or write {input} or in/0000.txt.")


class Scorekeeper:
    """Turns what a scorer or judge said into a score, or into the policy's failure."""

    def __init__(self, lane: Lane) -> None:
        self._problem = problem = lane.problem
        self.reader = ScoreReader(problem.score_pattern)
        self.invalid_scores = words.invalid_scores(problem)

    def hear(self, tool: Program, ending: Ending) -> Score | None:
        """The tool's score, if it gave one. Raises `Failure` if it rejected the answer."""
        # A judge's stdout may repeat the solver's, and a scorer's stderr may quote it.
        streams = (tool.stderr, tool.stdout) if tool.role == "judge" else (tool.stdout, tool.stderr)
        score = self.reader.read(streams, bare=streams if ending.code == 0 else ())
        rejected = score is not None and (score in self.invalid_scores or not _finite(score))
        if rejected or ending.code in self._problem.invalid_exits:
            how = f"scored it {score}" if rejected else str(ending)
            if score in self.invalid_scores:
                how += ", which is in invalid_scores"
            reasons = (line for stream in streams for line in stream.last_lines(4)[::-1] if _is_reason(line))
            raise Failure(Status.invalid, _with(f"the {tool.role} {how}", next(reasons, None)))
        return score

    def require(self, score: Score | None, tool: Program, ending: Ending, seed: int) -> Score:
        if ending.code:
            mend = f"If that is how it rejects an answer, set invalid_exits = [{ending.code}] under [problem]."
            raise broken(tool, seed, str(ending), mend)
        if score is None:
            mend = "Check its arguments, or set score_pattern under [problem]."
            raise broken(tool, seed, f"printed no {self.reader.expected}", mend)
        return score


def _finite(score: Score) -> bool:
    return isinstance(score, int) or isfinite(score)


def _is_reason(line: str) -> bool:
    return not is_score_line(line) and not line.startswith(("[DATA]", "note: run with"))


def _with(text: str, detail: str | None) -> str:
    return f"{text}: {detail}" if detail else text


def check_exit(solver: Program, code: int, called: str = "solver") -> None:
    """Raise the failure of a solver that did not exit with 0. `code` is negative for a signal."""
    if not code:
        return
    if _CANNOT_LOAD.search(said := " ".join(solver.stderr.last_lines(2))):
        raise SetupFault(f"`{solver.line}` cannot run on {os.uname().nodename}: {said}")
    last = next(filter(_is_reason, solver.stderr.last_lines(4)[::-1]), None)
    raise Failure(Status.crash if code < 0 else Status.error, _with(f"the {called} {how_it_ended(code)}", last))
