"""Policies that are commands. The solver is the runner's child, so the slot's deadline covers it."""

import os
import re
import resource
import shutil
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from pairsweep.workers.players.base import Player, Workplace
from pairsweep.workers.players.commands.disk import require_room, require_writable, scratch_fault
from pairsweep.workers.players.commands.judging import Judging
from pairsweep.workers.players.commands.program import Ending, Program
from pairsweep.workers.players.commands.scores import Score, read_metrics
from pairsweep.workers.players.commands.sleep import Sleep
from pairsweep.workers.players.commands.streams import SIZE_LIMIT, stream_at
from pairsweep.workers.players.commands.tools import (
    Inputs,
    Scorekeeper,
    check_exit,
    run_tool,
    tool_limit,
)
from pairsweep.workers.players.commands.uses import Uses
from pairsweep.workers.players.commands.view.view import View
from pairsweep.workers.players.meter import Meter
from pairsweep.workers.rows.answer import record_answer
from pairsweep.workers.rows.board import CPU, PEAK_MEMORY, SOLVER
from pairsweep.workers.spec.faults import Failure, SetupFault, Status, oversized
from pairsweep.workers.spec.job import Lane
from pairsweep.workers.spec.words import FIRST_LINE, FIRST_LINE_BYTES, first_line
from pairsweep.workers.system.pauses import Withheld
from pairsweep.workers.system.processes import UNTRACED, adopt_orphans, kill_descendants, peak_memory, read_record
from pairsweep.workers.system.stopwatch import Spent, Stopwatch

_KEPT_BYTES = {"failures": 32 * 2**10, "all": 2**20}
_views: dict[Path, View] = {}


@cache
def _adopt_orphans_once(pid: int) -> None:
    """A fork does not inherit this, so each runner must ask."""
    adopt_orphans()


def _high_water_mark(pid: int) -> int:
    found = re.search(rb"VmHWM:\s*(\d+)", read_record(f"/proc/{pid}/status"))
    return int(found[1]) * 1024 if found else 0


def _start_of(path: str) -> bytes:
    # A file object would cost three times as much, for every rollout.
    descriptor = os.open(path, UNTRACED)
    try:
        return os.read(descriptor, FIRST_LINE_BYTES)
    finally:
        os.close(descriptor)


class CommandPlayer(Player):
    def __init__(self, lane: Lane, workplace: Workplace) -> None:
        super().__init__(lane)
        self.patience = tool_limit(lane) + 60
        self._lane = lane
        self._board = workplace.board
        self._memory_limit = workplace.job.memory_limit
        problem = lane.problem
        scratch = workplace.scratch
        if scratch not in _views:
            try:
                _views[scratch] = View(workplace.job, scratch)
            except OSError as error:
                raise scratch_fault(scratch, f"cannot hold a copy of the project ({error.strerror})") from None
        self._view = _views[scratch]
        self._uses = Uses(workplace, lane, self._view)
        self._scratch = scratch

        def tool(role: str, line: str | None) -> Program | None:
            return Program(role, line, lane, _views[scratch], scratch) if line else None

        self._solver = solver = Program("command", lane.policy.target, lane, _views[scratch], scratch)
        self._judge = tool("judge", problem.judge)
        self._scorer = tool("scorer", problem.scorer)
        self._programs = [program for program in (solver, self._judge, self._scorer) if program]
        self._inputs = Inputs(lane, workplace, tool("generator", problem.generator))
        self._scorekeeper = Scorekeeper(lane)
        self._judging = self._judge and Judging(self._judge, solver, lane, self._scorekeeper, scratch)
        # What the runner starts and times.
        self._front = self._judge or solver
        writes_file = "output" in solver.uses | self._front.uses
        self._output = stream_at(f"{scratch}/output.txt") if writes_file else self._front.stdout
        self._logs = [stream for program in self._programs for stream in (program.stderr, program.stdout)]
        self._opened_by_name = []
        if self._scorer:
            self._opened_by_name.append(self._output)
        if self._judge:
            self._opened_by_name.append(solver.stderr)
        self._replay: Path | None = None
        self._inherited_peak = self._wall = self._paused = 0.0
        self.play = self._play

    def trace(self, on_step: Callable[[Any], None], folder: Path) -> None:
        """From now on, keep each rollout's input, output, stderr and the files that its programs wrote there."""
        self._replay = folder.absolute()

    def prepare(self, index: int, seed: int, policy_seed: int) -> None:
        _adopt_orphans_once(os.getpid())
        self._index = index
        self._number = int(self._board.tasks[0, index])
        self._row = self._board.row(index)
        self._uses.begin_rollout()
        try:
            self._view.take_over()
            self._view.put_back()
            for program in self._programs:
                program.clear(self._opened_by_name)
                program.expect(seed)
            if self._output is not self._front.stdout:
                self._output.remove()
            self._values: dict[str, Any] = {"seed": seed, "input": self._inputs.path(seed), "output": self._output.path}
            if self._lane.problem.generator:
                self._uses.note_tool()
                self._view.put_back()
            if self._judging:
                self._board.header[SOLVER] = 0
                self._values["command"] = self._judging.prepare(self._values)
        except OSError as error:
            raise scratch_fault(self._scratch, f"cannot be made ready for a rollout ({error})") from None

    def _play(self, seed: int) -> Ending | None:
        """Returns how the solver or its judge ended, or None if only the judge is still running."""
        # Under a judge, a solver's wall time includes its waiting for the judge.
        stopwatch = Stopwatch() if self._lane.timed and not self._judging else None
        if self._judging:
            self._withheld = Withheld() if self._lane.timed else None
        self._front.start(self._values, self._values["input"])
        if self._judging:
            self._sleep = Sleep()
            return self._judging.wait(self._on_tick)
        ending = self._solver.wait(self._on_tick, stopwatch)
        if stopwatch:
            _, self._wall, self._paused = stopwatch.read()
        return ending

    def _on_tick(self) -> None:
        self._output.bound()
        require_room(self._scratch)
        pids = [self._solver.pid]
        if self._judging:
            self._solver.stderr.bound()
            pids = self._judging.running()
            self._board.header[SOLVER] = pids[0] if pids else 0
            if self._lane.timed:
                self._sleep.look(pids, self._front.pid)
        for pid in pids:
            self._note_peak(_high_water_mark(pid))

    def _note_peak(self, peak: int) -> None:
        if peak and not self._row[PEAK_MEMORY] >= peak:
            self._row[PEAK_MEMORY] = peak

    def finish(self, ending: Ending | None) -> Score | dict[str, Any]:
        score = None
        if self._judging:
            ending = ending or self._judging.wait_for_judge(self._on_tick)
            self._row[CPU] = self._judging.close(ending)
            self._wall = self._row[CPU] / self._lane.policy.cpus + self._sleep.seconds()
            self._paused = self._withheld.paused() if self._withheld else 0.0
            self._check_memory()
            score = self._judging.score(ending)
        else:
            assert ending
            self._account(ending)
            check_exit(self._solver, ending.code)
        if self._lane.timed:
            self._check_budget()
        self._note_uses(self._number)
        if self._scorer:
            score = self._scored(self._scorer)
            self._uses.note_tool()
        elif score is None:
            score = self._own_score()
        require_room(self._scratch)
        if self._lane.problem.keep_output == "all":
            self._keep(self._index)
        if self._replay:
            self._copy_files(self._replay, self._values["input"])
        metrics = self._metrics(self._values["input"])
        return metrics | {"score": score} if metrics else score

    def _note_uses(self, lane: int) -> None:
        """Note what the solver and its judge have opened."""
        if self._judging:
            self._uses.note(lane, dict.fromkeys(self._judging.launchers(), lane), self._front.pid)
        else:
            self._uses.note(lane)

    def _metrics(self, input_path: str) -> dict[str, Any]:
        """What the programs printed, and the input's first line, whose values `features` may name later."""
        metrics = read_metrics(self._logs)
        if input_path != os.devnull:
            with suppress(OSError):
                metrics[FIRST_LINE] = first_line(_start_of(input_path))
        return metrics

    def _account(self, ending: Ending) -> None:
        """Put the solver's own CPU time and memory in its row."""
        usage = ending.usage
        row = self._row
        row[CPU] = usage.ru_utime + usage.ru_stime + kill_descendants()
        # A child's high-water mark starts at its parent's, so only a higher one is its own.
        if usage.ru_maxrss > self._inherited_peak:
            self._inherited_peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1.05
            if usage.ru_maxrss > self._inherited_peak:
                self._note_peak(peak_memory(usage))
        self._check_memory()

    def _check_memory(self) -> None:
        if self._memory_limit and self._row[PEAK_MEMORY] > self._memory_limit:
            raise oversized(self._memory_limit)

    def _check_budget(self) -> None:
        meter = Meter(self._lane, self._row)
        steps = read_metrics(self._logs[:2]).get("steps") if meter.budget.per_step else 1
        if isinstance(steps, int):
            meter.judge(Spent(self._row[CPU], self._wall, self._paused).charge(meter.cpus), steps)

    def _scored(self, scorer: Program) -> Score:
        self._output.close()  # the solver may have replaced the file
        if self._output.size() > SIZE_LIMIT:
            raise Failure(Status.invalid, f"the output is over {SIZE_LIMIT >> 20} MiB")
        ending = run_tool(scorer, self._lane, self._values, self._output.path)
        return self._scorekeeper.require(self._scorekeeper.hear(scorer, ending), scorer, ending, self._values["seed"])

    def _own_score(self) -> Score:
        solver = self._solver
        scorekeeper = self._scorekeeper
        # With an input, a lone number is more likely an answer that awaits its scorer.
        bare = [solver.stdout] if self._values["input"] == os.devnull else []
        score = scorekeeper.reader.read((solver.stderr, solver.stdout), bare)
        if score is None:
            raise Failure(Status.invalid, f"printed no {scorekeeper.reader.expected}, and [problem] has no scorer")
        if score in scorekeeper.invalid_scores:
            raise Failure(Status.invalid, f"scored itself {score}")
        return score

    def salvage(self, index: int) -> None:
        kill_descendants()
        self._view.take_over()
        require_writable(self._scratch)
        self._view.misses()
        self._note_uses(int(self._board.tasks[0, index]))
        input_path = self._inputs.path(int(self._board.tasks[1, index]))
        with suppress(Failure):  # there is no score
            record_answer(self._board, index, self._metrics(input_path))
        if self._lane.problem.keep_output != "none":
            self._keep(index)
        if self._replay:
            self._copy_files(self._replay, input_path)

    def _keep(self, index: int) -> None:
        limit = _KEPT_BYTES[self._lane.problem.keep_output]
        stderr = self._solver.stderr.excerpt(limit) + (self._judge.stderr.excerpt(limit // 8) if self._judge else b"")
        self._board.note(index, output=self._output.excerpt(limit), stderr=stderr)

    def _copy_files(self, folder: Path, input_path: str) -> None:
        files = {
            os.path.basename(path): path for program in self._programs for path in self._view.written(program.folder)
        }
        files |= {"input.txt": input_path, "output.txt": self._output.path, "stderr.txt": self._solver.stderr.path}
        try:
            folder.mkdir(parents=True, exist_ok=True)
            for name, path in files.items():
                if os.path.isfile(path):
                    shutil.copyfile(path, folder / name)
            for tool in self._programs[1:]:
                said = [stream.excerpt(2**20) for stream in (tool.stdout, tool.stderr) if stream is not self._output]
                (folder / f"{tool.role}.txt").write_bytes(b"".join(said))
        except OSError as error:
            raise SetupFault(f"cannot keep the rollout's files in {folder}: {error}") from None


def load(lane: Lane, workplace: Workplace, target: Any, params: dict[str, Any]) -> Player:
    return CommandPlayer(lane, workplace)
