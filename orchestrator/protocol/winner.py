"""What a finished run puts forward for confirmation: one candidate, and one checkpoint of each training run."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.report.model import Report, ReportOptions
from pairsweep.orchestrator.report.normaliser import Normaliser
from pairsweep.orchestrator.scores.model import Scores, Series
from pairsweep.stats.scores import Rules, finished
from pairsweep.workers.spec.job import Policy
from pairsweep.workers.spec.text import suggestion


def named_candidates(policies: Sequence[Policy], baseline: str, name: str | None) -> list[str]:
    """The candidates that `--policy` means: one, the points of a grid, or without a name all of them."""
    if name == baseline:
        raise BadInput(f'--policy: "{name}" is the baseline. Name a candidate.')
    candidates = [policy for policy in policies if policy.name != baseline]
    if name is None:
        meant = [policy for policy in candidates if not policy.is_yardstick] or candidates
    else:
        meant = _called(name, candidates)
    return list(dict.fromkeys(policy.name for policy in meant))


def _called(name: str, candidates: list[Policy]) -> list[Policy]:
    meant = [policy for policy in candidates if name in (policy.name, policy.grid)]
    if not meant:
        known = dict.fromkeys(word for policy in candidates for word in (policy.grid, policy.name) if word)
        raise BadInput(f'--policy: no candidate "{name}". {suggestion(name, known) if known else ""}'.strip())
    return meant


def trained_rivals(policies: Sequence[Policy], baseline: str, winner: str) -> int:
    """How many sets of training runs the winner's were chosen from, or 0 if it has fewer than two."""
    runs: dict[str, dict[str | None, str | None]] = {}
    for policy in policies:
        runs.setdefault(policy.name, {})[policy.training_run] = policy.checkpoint
    # The points of a grid share their checkpoints, and so their luck.
    trained = {name: tuple(own.values()) for name, own in runs.items() if len(own) > 1 and name != baseline}
    return len(set(trained.values())) if winner in trained else 0


def pick_checkpoints(source: Scores) -> Scores:
    """Only the last checkpoint of each training run, or on validation seeds its best."""
    problems = Normaliser(source, ReportOptions())
    sign = Rules(problems.objective).sign
    checkpoints: dict[tuple[str, str | None], list[Series]] = {}
    for series in source.series:
        checkpoints.setdefault((series.policy, series.checkpoint), []).append(series)
    runs: dict[tuple[object, ...], list[list[Series]]] = {}
    for own in checkpoints.values():
        # Where each problem has its own checkpoints, training runs of one name are not the same.
        runs.setdefault((own[0].policy, own[0].training_run, frozenset(one.problem for one in own)), []).append(own)

    def merit(own: list[Series]) -> tuple[float, ...]:
        step = own[0].step or 0
        if source.seed_set != "validation":
            return (step,)
        # A failure without a score must not help its checkpoint.
        scores = finished(np.concatenate([problems.normalised(series) for series in own]))
        return len(scores), sign * float(scores.mean()) if len(scores) else 0, step

    picked = [series for run in runs.values() for series in max(run, key=merit)]
    return replace(source, series=picked, planned=sum(len(series.scores) for series in picked))


def find_winner(report: Report, names: list[str]) -> str:
    """The first of these in the ranking at the last budget, as in the report's conclusion."""
    if len(names) == 1:
        return names[0]
    order = [name for board in report.leaderboards[-1:] for name in board.ranking if name in names]
    if not order:
        why = report.withheld or "Every candidate failed on some seed, has no estimate, or ran apart from the baseline."
        raise BadInput(f"{report.run} has no winner: name one with --policy. {why}")
    return order[0]
