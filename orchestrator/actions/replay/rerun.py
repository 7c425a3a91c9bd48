"""Replaying a rollout, and saying how it compares with the stored one and with another policy's."""

import json
import os
import re
import shutil
import sys
import tempfile
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import zip_longest
from pathlib import Path
from typing import Any

from pairsweep.orchestrator.actions.replay.choice import Choice, coordinates, stored_rows
from pairsweep.orchestrator.actions.replay.video import Film
from pairsweep.orchestrator.errors import BadInput, Interrupted, PairsweepError
from pairsweep.orchestrator.freeze.freeze import Request, freeze
from pairsweep.orchestrator.freeze.site import site_for
from pairsweep.orchestrator.store.rounds import tried_points
from pairsweep.orchestrator.store.run import Run
from pairsweep.orchestrator.text import duration
from pairsweep.workers.host.messages import Trace
from pairsweep.workers.slot.slot import Slot
from pairsweep.workers.spec.faults import Lost, SetupFault
from pairsweep.workers.spec.job import Job, Lane
from pairsweep.workers.spec.layout import Batch
from pairsweep.workers.spec.text import counted, one_line, printable


@dataclass(frozen=True)
class Move:
    """A step as text. `identity` is the whole action, where `action` may be cut short."""

    situation: str
    action: str
    identity: str
    reward: float


@dataclass(frozen=True)
class Replayed:
    name: str
    moves: list[Move]
    # Where a command's files were kept.
    folder: Path


def _say(text: str = "") -> None:
    print(one_line(text))


def outcome(row: dict[str, Any]) -> str:
    """A row's score in full, or its failure."""
    if row["status"] != "ok":
        return f"{row['status']} ({row['fail_reason']})"
    score = row["score"]
    return f"score {int(score) + int(row['score_remainder'] or 0) if score.is_integer() else score}"


def same_outcome(one: dict[str, Any], other: dict[str, Any]) -> bool:
    return all(one[column] == other[column] for column in ("status", "score", "score_remainder"))


class Replay:
    def __init__(self, run: Run, choices: list[Choice], seed: int, *, current: bool, debug: bool) -> None:
        self._run = run
        self._seed = seed
        self._current = current
        self._debug = debug
        plan = run.plan
        chosen = [plan.tasks.lanes[choice.lanes(plan.tasks.lanes)[0]].policy for choice in choices]
        if plan.tasks.cases and seed not in plan.tasks.cases:
            raise BadInput(f"--seed {seed}: none of the run's cases has this seed. Its report and its rows give them.")
        if not run.home.is_dir():
            raise BadInput(f"the sweep's folder, {run.home}, is gone. Replay needs it, as its working directory.")
        if current:
            names = {plan.sweep.baseline, *(policy.name for policy in chosen)}
            request = Request(plan.sweep, run.home, plan.sweep_file, plan.tasks.seed_set, lambda p: p.name in names)
            if plan.tuning:
                points = [tried_points(run)[name] for name in names - {plan.sweep.baseline}]
                request = replace(request, keep=None, points={plan.tuning.policy: points})
            self._job = freeze(replace(request, packages=plan.environment.packages)).job
        else:
            self._job = replace(run.job(), site=site_for(plan.sweep, run.home, plan.environment.packages))

    def play(self, choice: Choice, show_steps: bool = True, film: Film | None = None) -> Replayed:
        index = choice.lanes(self._job.lanes)[0]
        lane = self._job.lanes[index]
        frames = str(film.new_episode(choice.policy, lane)) if film else None
        words = [word for word in coordinates(lane).values() if word]
        folder = self._run.folder.replays / re.sub(r"[^\w=,.-]+", "_", "-".join([*words, str(self._seed)]))[-200:]
        code = "today's code" if self._current else "the run's code"
        _say(f"Replaying {', '.join(words)} on seed {self._seed}, with {code}")
        if self._seed in self._job.cases:
            _say(f"Its case is {json.dumps(self._job.cases[self._seed], ensure_ascii=False)}")
        shutil.rmtree(folder, ignore_errors=True)
        with tempfile.NamedTemporaryFile(prefix="pairsweep-") as moves_file:
            trace = Trace(show_steps, self._debug, str(folder.absolute()), moves_file.name, frames)
            row = _play(self._job, index, self._seed, trace)
            moves = [Move(**json.loads(line)) for line in moves_file]
        facts = [counted(row[f"{noun}s"], noun) for noun in ("step", "simulation") if row[f"{noun}s"] is not None]
        facts += [duration(row["elapsed_ms"] / 1e3)] if row["elapsed_ms"] is not None else []
        _say(f"{choice.policy}: {', '.join([outcome(row), *facts])}")
        for path in sorted(folder.glob("*")):
            _say(f"  {path}")
        _say(self._against_stored(choice, lane, row))
        return Replayed(choice.policy, moves, folder)

    def _against_stored(self, choice: Choice, lane: Lane, row: dict[str, Any]) -> str:
        stored = stored_rows(self._run, choice.lanes(self._run.plan.tasks.lanes), self._seed)
        if not stored:
            return "The run has no stored rollout for this seed."
        if any(same_outcome(row, other) for other in stored):
            return f"This reproduces the stored {'score' if row['status'] == 'ok' else row['status']}."
        if self._current:
            why = "Without --current, the run's own code is used."
        elif lane.timed or "timeout" in (row["status"], stored[0]["status"]):
            why = "Its result depends on timing."
        else:
            why = "Something is unseeded, or kept between rollouts: `pairsweep check` looks for it."
        return f"This differs from the stored {outcome(stored[0])}. {why}"


def _play(job: Job, lane: int, seed: int, trace: Trace) -> dict[str, Any]:
    """Run one task on a real slot, and return its row."""
    # A stage for each lane and one seed, so that the lane's number is its task's.
    job = replace(job, layout=job.layout.only([seed]))
    return play_batch(job, Batch(lane, lane + 1), trace)[0]


def play_batch(job: Job, batch: Batch, trace: Trace) -> list[dict[str, Any]]:
    """Run tasks that are numbered as their lanes are, and return their rows."""
    sys.stdout.flush()
    try:
        with closing(Slot(job, "", os.environ, trace)) as slot:
            slot.serve_only(batch.start)
            result = slot.run(batch)
    except (SetupFault, Lost) as fault:
        raise PairsweepError(str(fault)) from None
    except KeyboardInterrupt:
        raise Interrupted("Interrupted.") from None
    rows = result.rows.to_pylist()
    for row in rows:
        # A runner that was killed could not say where it was, but its crash log does.
        if row["status"] in ("crash", "timeout") and row["traceback"]:
            print(printable(row["traceback"]), file=sys.stderr)
    return rows


def show_divergence(first: Replayed, second: Replayed) -> None:
    if all((replayed.folder / "output.txt").is_file() for replayed in (first, second)):
        _compare_outputs(first, second)
    elif first.moves and second.moves:
        _compare_moves(first, second)
    else:
        _say("There are no steps to compare: only agents and commands leave a trace.")


def _compare_outputs(first: Replayed, second: Replayed) -> None:
    outputs = [(replayed.folder / "output.txt").read_bytes().splitlines() for replayed in (first, second)]
    for number, pair in enumerate(zip_longest(*outputs), 1):
        if pair[0] != pair[1]:
            _say(f"Their outputs first differ at line {number}:")
            texts = ["(ended)" if line is None else line[:100].decode(errors="replace") for line in pair]
            _side_by_side(first, second, texts)
            return
    _say("Their outputs are the same.")


def _compare_moves(first: Replayed, second: Replayed) -> None:
    for number, moves in enumerate(zip_longest(first.moves, second.moves)):
        if None in moves or len({(move.situation, move.identity) for move in moves}) > 1:
            _say(f"They first diverge at step {number}:")
            texts = [f"saw {m.situation}, chose {m.action}, got {m.reward:.6g}" if m else "(ended)" for m in moves]
            _side_by_side(first, second, texts)
            return
    _say(f"They chose the same action at each of {counted(len(first.moves), 'step')}.")


def _side_by_side(first: Replayed, second: Replayed, texts: list[str]) -> None:
    width = max(len(first.name), len(second.name))
    for name, text in zip((first.name, second.name), texts, strict=True):
        _say(f"  {name:<{width}}  {text}")
