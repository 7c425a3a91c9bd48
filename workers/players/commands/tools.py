"""A problem's inputs, scorer and judge. What goes wrong with them is the set-up's fault, never a policy's."""

import os
import shlex
from collections.abc import Mapping
from contextlib import suppress
from math import isfinite
from pathlib import Path
from time import monotonic
from typing import Any

from pairsweep.workers.players.base import Workplace
from pairsweep.workers.players.commands.program import Ending, Program
from pairsweep.workers.players.commands.scores import Score, ScoreReader, is_score_line
from pairsweep.workers.players.commands.streams import SIZE_LIMIT
from pairsweep.workers.spec import words
from pairsweep.workers.spec.faults import Failure, SetupFault, Status
from pairsweep.workers.spec.job import Lane
from pairsweep.workers.system.processes import kill_descendants

# What AtCoder's and Topcoder's tools print for an invalid answer.
_INVALID_SCORES = (0, -1)


def tool_limit(lane: Lane) -> float:
    """The seconds that a generator or scorer may take."""
    return max(lane.deadline, 60.0)


def broken(tool: Program, seed: int, what: str, mend: str = "") -> SetupFault:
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
        if ending.code:
            raise broken(generator, seed, str(ending))
        if generator.stdout.size() > SIZE_LIMIT:
            raise broken(generator, seed, f"printed over {SIZE_LIMIT >> 20} MiB", "Have it write to {input}.")
        for made in (named, Path(generator.workdir.path, "in/0000.txt"), Path(generator.stdout.path)):
            if made.is_file() and made.stat().st_size:
                return str(made.rename(path))
        raise broken(generator, seed, "made no input", "It should print it, or write {input} or in/0000.txt.")


class Launcher:
    """A script that stands for the solver on a judge's command line.

    It is one word, however the judge splits its arguments. It keeps the solver's stderr, where a debug line may
    look like a score, apart from the judge's. It also shows whether the judge started the solver at all.
    """

    def __init__(self, solver: Program, scratch: Path) -> None:
        self._solver = solver
        self.path = scratch / "solver"
        self._pid_file = scratch / "solver.pid"

    def write(self, values: Mapping[str, Any]) -> None:
        solver = self._solver
        quote = shlex.quote
        variables = [f"{name}={value}" for name, value in solver.variables.items() if not name.startswith("PAIRSWEEP_")]
        line = shlex.join([*(["env", *variables] if variables else []), *solver.arguments(values)])
        steps = [
            "#!/bin/sh",
            f"echo $$ >{quote(str(self._pid_file))}",
            f"cd {quote(solver.workdir.path)}",
            f'exec {line} "$@" 2>>{quote(solver.stderr.path)}\n',
        ]
        self._pid_file.unlink(missing_ok=True)
        self.path.unlink(missing_ok=True)
        self.path.write_bytes(os.fsencode("\n".join(steps)))
        self.path.chmod(0o755)

    def pid(self) -> int | None:
        with suppress(FileNotFoundError):
            return int(self._pid_file.read_bytes() or 0)
        return None


class Scorekeeper:
    """Turns what a scorer or judge said into a score, or into the policy's failure."""

    def __init__(self, lane: Lane) -> None:
        self._problem = problem = lane.problem
        self.reader = ScoreReader(problem.score_pattern)
        convention = _INVALID_SCORES if problem.scorer or problem.judge else ()
        self.invalid_scores = convention if problem.invalid_scores is None else problem.invalid_scores

    def hear(self, tool: Program, ending: Ending) -> Score | None:
        """The tool's score, if it gave one. Raises `Failure` if it rejected the answer."""
        # A judge's stdout may repeat the solver's, and a scorer's stderr may quote it.
        streams = (tool.stderr, tool.stdout) if tool.role == "judge" else (tool.stdout, tool.stderr)
        score = self.reader.read(streams, bare=streams if ending.code == 0 else ())
        rejected = score is not None and (score in self.invalid_scores or not _finite(score))
        if rejected or ending.code in self._problem.invalid_exits:
            how = f"scored it {score}" if rejected else str(ending)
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


def failure_of(program: Program, ending: Ending) -> Failure:
    """The row of a solver, or of the judge around it, that did not exit with 0."""
    last = next(filter(_is_reason, program.stderr.last_lines(4)[::-1]), None)
    status = Status.crash if ending.code < 0 and program.role == "command" else Status.error
    return Failure(status, _with(f"the {'solver' if program.role == 'command' else 'judge'} {ending}", last))
