"""Playing a problem apart from its policy, to see which of them opens a file.

A command gets a copy of the project to itself, and a world gets an agent that plays at random. What is found is kept,
so this happens once for each problem and file.
"""

import os
import shlex
import tempfile
from collections.abc import Iterable
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.freeze.readers import claims_in
from pairsweep.orchestrator.freeze.reads import RunReads
from pairsweep.orchestrator.freeze.replays import Replayer, spread
from pairsweep.orchestrator.notices import notice
from pairsweep.orchestrator.store.openers import Opener, add_openers, known_openers
from pairsweep.orchestrator.store.run import Run
from pairsweep.orchestrator.text import listing
from pairsweep.workers.players.commands.view.view import View
from pairsweep.workers.rows.columns import to_numpy
from pairsweep.workers.spec import words
from pairsweep.workers.spec.faults import Lost, SetupFault
from pairsweep.workers.spec.job import Job, Policy
from pairsweep.workers.spec.reads import Access, Read
from pairsweep.workers.spec.stems import shape
from pairsweep.workers.spec.text import one_line

# It plays as many seeds as took the run so long, within these bounds.
_SECONDS = 5
_FEWEST_SEEDS = 4
_MOST_SEEDS = 40
_OPENERS = {
    (True, True): Opener.both,
    (True, False): Opener.problem,
    (False, True): Opener.policy,
    (False, False): Opener.neither,
}


def learn_openers(run: Run, undecided: dict[int, set[str]]) -> None:
    """Find out who opens these files, which are by lane and by path from the sweep's folder. Raises OSError."""
    plan = run.plan
    for lane, names in undecided.items():
        problem = plan.code.problems[plan.tasks.lane_keys[lane].problem]
        known = known_openers(run.home, problem)
        names = {name for name in names if shape(name) not in known}
        if names and (seeds := _finished_seeds(run, lane)):
            notice(one_line(f"Playing the problem apart from its policy, to see which opens {listing(sorted(names))}"))
            add_openers(run.home, problem, _openers(run, lane, seeds, set(map(shape, names))))


def _finished_seeds(run: Run, lane: int) -> list[int]:
    seeds = []
    seconds = 0.0
    for rows in run.folder.read_rows(("seed", "lane", "score", "elapsed_ms")):
        is_scored = (to_numpy(rows["lane"]) == lane) & ~np.isnan(to_numpy(rows["score"]))
        seeds += to_numpy(rows["seed"])[is_scored].tolist()
        seconds += to_numpy(rows["elapsed_ms"], 0)[is_scored].sum() / 1e3
    if not seeds:
        return []
    count = np.clip(len(seeds) * _SECONDS / max(seconds, 1e-3), _FEWEST_SEEDS, _MOST_SEEDS)
    return spread(sorted(seeds), int(count))


def _openers(run: Run, lane: int, seeds: list[int], wanted: set[str]) -> dict[str, Opener]:
    """Who opens the files of each wanted shape on these seeds."""
    by_problem: set[str] = set()
    by_policy: set[str] = set()
    has_finished = False
    with suppress(SetupFault, Lost, BadInput), ExitStack() as held:
        scratch = Path(held.enter_context(tempfile.TemporaryDirectory()))
        job = run.job()
        view = None
        if job.lanes[lane].policy.traits.runs_in_child:
            view = held.enter_context(closing(View(job, scratch)))
            view.expect(RunReads(run).paths(lane))
        apart = replace(_without_policies(job, view), journal=str(scratch / "journals" / "slot"))
        player = held.enter_context(closing(Replayer(run, lane, seeds, job=apart)))
        for seed in seeds:
            statuses = set(player.play(seed)["status"].to_pylist())
            has_finished |= statuses == {"ok"}
            by_problem = _shapes(_opened_by_problem(player.reads, job), job)
            if view:
                by_policy |= _shapes((use.path for use in view.uses() if use.access.is_of_path), job)
                view.put_back()
            # Random play may never end an episode, and would wait for the deadline on every seed.
            if "timeout" in statuses:
                break
    if not has_finished:
        return dict.fromkeys(wanted, Opener.unknown) | dict.fromkeys(wanted & by_problem, Opener.both)
    return {name: _OPENERS[name in by_problem, name in by_policy] for name in wanted}


def _shapes(paths: Iterable[str], job: Job) -> set[str]:
    return {shape(os.path.relpath(path, job.home)) for path in paths}


def _opened_by_problem(reads: list[Read], job: Job) -> set[str]:
    """All that the slot heard, but for what a command opened by an absolute path."""
    claims = claims_in(reads, job.home)
    paths = {job.absolute(read.name) for read in reads if read.access.is_of_path}
    return {path for path in paths if claims.get(path, set()) - {Access.solver} != {Access.policy}}


def _without_policies(job: Job, view: View | None) -> Job:
    """The job with its commands moved to `view`, or with random agents."""

    def moved(policy: Policy) -> Policy:
        if not (view and policy.traits.runs_in_child):
            return Policy(policy.name, "agent", "random", grid=policy.grid)
        folder = view.path(job.home / policy.folder)
        program, *arguments = map(view.frozen, words.split(policy.target))
        line = ["sh", "-c", 'cd "$0" && exec "$@"', folder, words.locate(program, folder) or program, *arguments]
        return replace(policy, target=shlex.join(line))

    lanes = [
        replace(lane, policy=moved(lane.policy), opponent=lane.opponent and moved(lane.opponent), batch=None)
        for lane in job.lanes
    ]
    # The opening of a file that a policy's command names is otherwise not noted.
    places = {lane.problem.place for lane in lanes}
    return replace(job, lanes=tuple(lanes), named={place: job.named[place] for place in places & job.named.keys()})
