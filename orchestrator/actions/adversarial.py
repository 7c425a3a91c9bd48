"""Keeping a run's failed and worst seeds, as the sweep file's adversarial set."""

import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.plan import seeds
from pairsweep.orchestrator.protocol.looks import fresh_advice
from pairsweep.orchestrator.protocol.winner import named_candidates
from pairsweep.orchestrator.report.model import ReportOptions
from pairsweep.orchestrator.report.normaliser import Normaliser
from pairsweep.orchestrator.scores.from_run import read_run
from pairsweep.orchestrator.scores.model import Scores
from pairsweep.orchestrator.scores.sides import baselines_among, gather, pair_up
from pairsweep.orchestrator.store.ledger import read_ledger
from pairsweep.orchestrator.store.run import Run
from pairsweep.orchestrator.sweep.editing import MAX_LISTED, NAME, add_seeds
from pairsweep.orchestrator.sweep.load import load_sweep
from pairsweep.orchestrator.text import command, listing
from pairsweep.stats.describe import worst_pairs
from pairsweep.stats.scores import finished
from pairsweep.workers.spec.job import Policy
from pairsweep.workers.spec.text import counted


def failed_seeds(source: Scores, names: Iterable[str]) -> list[int]:
    wanted = set(names)
    found = set()
    for series in source.series:
        if series.policy in wanted and series.seeds is not None:
            found |= {int(series.seeds[at]) for at in np.flatnonzero(np.isnan(series.scores))[: 10 * MAX_LISTED]}
    return sorted(found)


def worst_seeds(source: Scores, policies: list[Policy], policy: str | None, count: int) -> list[int]:
    """The candidates' largest losses to the baseline, or a lone policy's worst scores. The worst comes first."""
    names = named_candidates(policies, source.baseline, policy)
    rules = source.rules
    sides = gather(source.series, source.baseline)
    problems = Normaliser(source, ReportOptions())
    baselines = baselines_among(sides, source.baseline)
    losses = [
        (match.candidate[0], problems.differences(match))
        for side in sides
        if side.policy in names
        for match in pair_up(baselines[side.budget], side)
    ]
    for series in (series for side in sides for series in side.headline if not names):
        if len(scored := finished(series.scores)):
            losses.append((series, rules.sign * (series.scores - scored.mean())))
    found = [
        (float(own[at]), int(series.seeds[at]))
        for series, own in losses
        if series.seeds is not None
        for at in worst_pairs(own, count)
    ]
    return list(dict.fromkeys(seed for _, seed in sorted(found)))[:count]


def keep_hard_seeds(run: Run, policy: str | None, *, worst: int, failed: int) -> list[str]:
    """Add at most so many of the run's worst and failed seeds to its sweep file. Returns the lines that say so."""
    plan = run.plan
    if plan.tasks.seeds.grid or plan.tasks.cases:
        raise BadInput(f"{run.path} played cases or a grid of shifts, which a list of seeds cannot bring back.")
    source = read_run(run)
    policies = plan.tasks.policies
    names = named_candidates(policies, source.baseline, policy) if policy else [one.name for one in policies]
    failures = failed_seeds(source, names)
    chosen = list(dict.fromkeys(failures[:failed] + worst_seeds(source, policies, policy, worst)))
    if not chosen:
        return [f"{run.path} has no {'' if failures else 'failed or '}losing seeds to add."]
    if not plan.sweep_file:
        raise BadInput(f"{run.path} has no sweep file to add to. In one, this goes under [seeds]:\n  {NAME} = {chosen}")
    path = run.home / plan.sweep_file
    _refuse_holdout_seeds(run, path, chosen)
    added = add_seeds(path, chosen, plan.tasks.seeds.params)
    shown = os.path.relpath(path)
    if added:
        kinds = f"{len(set(added) & set(failures)):,} failed, {len(set(added) - set(failures)):,} worst"
        lines = [f"Added {counted(len(added), 'seed')} ({kinds}) to {shown}: {listing(list(map(str, added)), 10)}."]
        if plan.look.holdout:
            lines.append("They come from a holdout that has been retired.")
    else:
        lines = [f"The adversarial set of {shown} has these seeds already."]
    if len(failures) > failed:
        lines.append(
            f"Of {counted(len(failures), 'failed seed')} the first {failed:,} were taken: --failed takes more."
        )
    return [*lines, f"To run them:\n  {command('run', shown, '--seeds', NAME)}"]


def _refuse_holdout_seeds(run: Run, path: Path, chosen: list[int]) -> None:
    spans = seeds.union((seed, seed) for seed in chosen)
    for name, seed_set in load_sweep(path).seeds.items():
        if seeds.is_holdout(name) and (both := seeds.shared(spans, seeds.spans_of(seed_set))):
            why = f"{path}: seeds.{name} has {seeds.spelled(both)}, and a holdout shares no seed with another set."
            advice = fresh_advice(run.plan.sweep, run.plan.sweep_file, name, seed_set, read_ledger(run.home))
            raise BadInput(f"{why} Retire it, then try again. {advice}")
