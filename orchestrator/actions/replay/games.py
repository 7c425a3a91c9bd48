"""Replaying a match's games, with their moves."""

import os
import re
import shutil
from dataclasses import replace
from typing import Any

from pairsweep.orchestrator.actions.replay.choice import Choice, coordinates, stored_rows
from pairsweep.orchestrator.actions.replay.rerun import Replay, outcome, play_batch
from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.store.run import Run
from pairsweep.workers.host.messages import Trace
from pairsweep.workers.spec import matches
from pairsweep.workers.spec.job import Lane
from pairsweep.workers.spec.layout import Batch, Layout
from pairsweep.workers.spec.matches import rival
from pairsweep.workers.spec.text import counted, one_line, suggestion

_RESULTS = {matches.WIN: "won", matches.DRAW: "drew", matches.LOSS: "lost"}


def game_outcome(row: dict[str, Any]) -> str:
    return _RESULTS[row["score"]] if row["status"] == "ok" else f"forfeited: {outcome(row)}"


def game_digest(row: dict[str, Any]) -> str:
    return dict(row["labels"])[matches.GAME]


def _own_lanes(lanes: tuple[Lane, ...], choice: Choice) -> list[int]:
    """A bot with a budget of its own is the same under each of the sweep's, so there its opponent's chooses."""
    if not any(lane.policy.budget for lane in lanes if lane.policy.name == choice.policy):
        return choice.lanes(lanes)
    own = replace(choice, budget=None).lanes(lanes)
    narrowed = [lane for lane in own if coordinates(lanes[rival(lane)])["budget"] == choice.budget]
    return narrowed if choice.budget and narrowed else own


def _games(lanes: tuple[Lane, ...], choice: Choice, opponent: str | None, seat: int | None) -> list[int]:
    """The first seat's lane of each game that is meant."""
    own = _own_lanes(lanes, choice)
    names = list(dict.fromkeys(lanes[rival(lane)].policy.name for lane in own))
    if opponent is None and len(names) > 1:
        raise BadInput(f"say which --opponent to replay. {suggestion('', names)}")
    if opponent is not None and opponent not in names:
        raise BadInput(f'{choice.policy} did not play "{opponent}". {suggestion(opponent, names)}')
    chosen = [lane for lane in own if opponent in (None, lanes[rival(lane)].policy.name)]
    return [min(lane, rival(lane)) for lane in chosen if seat in (None, lanes[lane].seat)]


class MatchReplay(Replay):
    def __init__(
        self, run: Run, choice: Choice, opponent: str | None, seat: int | None, seed: int, *, current: bool, debug: bool
    ) -> None:
        lanes = run.plan.tasks.lanes
        self._stored_games = _games(lanes, choice, opponent, seat)
        first = self._stored_games[0]
        bots = [coordinates(lanes[lane]) for lane in (first, rival(first))]
        choices = [Choice(bot["policy"] or "", bot["problem"], bot["budget"], bot["checkpoint"]) for bot in bots]
        super().__init__(run, choices, seed, current=current, debug=debug)
        self._games = _games(self._job.lanes, choice, opponent, seat)

    def play_games(self) -> None:
        for number, (first, stored) in enumerate(zip(self._games, self._stored_games, strict=False)):
            if number:
                print()
            self._play_game(first, stored)

    def _play_game(self, first: int, stored: int) -> None:
        job = self._job
        names = [job.lanes[lane].policy.name for lane in (first, rival(first))]
        code = "today's code" if self._current else "the run's code"
        print(one_line(f"Replaying {names[0]} (seat 0) against {names[1]} (seat 1) on seed {self._seed}, with {code}"))
        words = [*names, job.lanes[first].problem.name, str(self._seed)]
        folder = self._run.folder.replays / re.sub(r"[^\w=,.-]+", "_", "-".join(filter(None, words)))[-200:]
        shutil.rmtree(folder, ignore_errors=True)
        # A stage for each game and one seed, so that a lane's number is its task's.
        job = replace(job, layout=Layout([self._seed], [[2]] * (len(job.lanes) // 2), job.layout.timed))
        trace = Trace(True, self._debug, str(folder.absolute()), os.devnull)
        rows = sorted(play_batch(job, Batch(first, first + 2), trace), key=lambda row: row["lane"])
        for name, row in zip(names, rows, strict=True):
            facts = [counted(row["steps"] or 0, "move"), f"{row['elapsed_ms'] or 0:,.1f} ms"]
            print(one_line(f"{name} {game_outcome(row)}, after {' and '.join(facts)}"))
        for path in sorted(folder.glob("*")):
            print(one_line(f"  {path}"))
        print(one_line(self._against_stored_game(stored, rows[0])))

    def _against_stored_game(self, first: int, row: dict[str, Any]) -> str:
        stored = stored_rows(self._run, [first], self._seed)
        if not stored:
            return "The run has no stored game for this seed."
        if matches.same_game(game_digest(stored[0]), game_digest(row)) and stored[0]["status"] == row["status"]:
            return "This reproduces the stored game."
        lanes = self._run.plan.tasks.lanes
        if self._current:
            why = "Without --current, the run's own code is used."
        elif lanes[first].timed or lanes[rival(first)].timed:
            why = "Its moves depend on timing."
        else:
            why = "Something is unseeded, or watches the clock: `pairsweep check` looks for it."
        return f"This differs from the stored game, which {lanes[first].policy.name} {game_outcome(stored[0])}. {why}"
