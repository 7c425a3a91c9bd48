"""What earlier runs mean for a run's verdicts.

Sides that ran at different times are only judged if time does not matter, and a version only if it is as it was.
"""

import os

from pairsweep.orchestrator.freeze.rechecks import pending_rechecks, unrepeatable
from pairsweep.orchestrator.scores.facts import Note
from pairsweep.orchestrator.store.altered import altered_versions, is_check_pending
from pairsweep.orchestrator.store.run import Run
from pairsweep.orchestrator.text import command, listing


def unjudged(run: Run) -> dict[str, str]:
    """By candidate, why its comparison gets no verdict."""
    return _unjudged_by_reuse(run) | _unjudged_by_versions(run)


def _unjudged_by_versions(run: Run) -> dict[str, str]:
    baseline = run.plan.sweep.baseline
    reasons = altered_versions(run)
    if is_check_pending(run):
        reasons[baseline] = f"The earlier versions are not checked yet. To check them:\n  {command('resume', run.path)}"
    if baseline in reasons:
        return {policy.name: reasons[baseline] for policy in run.plan.tasks.policies}
    return reasons


def _unjudged_by_reuse(run: Run) -> dict[str, str]:
    plan = run.plan
    if not plan.reused or plan.copied_together:
        return {}
    unchecked = {plan.tasks.lanes[lane].policy.name for lane, _ in pending_rechecks(run)}
    timed = {lane.policy.name for lane in plan.tasks.lanes if lane.timed}
    varying = unrepeatable(run) | timed.intersection(plan.reused)
    reasons = {}
    for name in dict.fromkeys(policy.name for policy in plan.tasks.policies if policy.name != plan.sweep.baseline):
        sides = [plan.sweep.baseline, name]
        if side := next((one for one in sides if one in varying), None):
            reasons[name] = f"{why_apart_matters(side, timed=side in timed)} {_together(run)}"
        elif side := next((one for one in sides if one in unchecked), None):
            text = f"The reused rollouts of {side} are not checked yet. To check them:"
            reasons[name] = f"{text}\n  {command('resume', run.path)}"
    return reasons


def reuse_notes(run: Run) -> list[Note]:
    """Say so if pairs that were copied whole, and so are fair, would not come out the same today."""
    plan = run.plan
    names = sorted(unrepeatable(run) - set(plan.clocked)) if plan.copied_together else []
    if not names:
        return []
    text = f"Reused rollouts of {listing(names)} gave other scores when played again. Each pair did run together, so "
    return [Note("unrepeatable", text + "the verdict holds unless something that no fingerprint covers has changed.")]


def why_apart_matters(policy: str, *, timed: bool) -> str:
    why = "has a time budget" if timed else "does not repeat its scores, so it depends on the clock or on chance"
    return f"The two sides ran at different times, and {policy} {why}."


def _together(run: Run) -> str:
    plan = run.plan
    if not plan.sweep_file:
        return "Run them together, with reuse=False."
    sweep = os.path.relpath(run.home / plan.sweep_file)
    words = [] if sweep == "sweep.toml" else [sweep]
    words += ["--no-reuse", "-n", str(len(plan.tasks.seeds.values))]
    if plan.tasks.seed_set != "tuning":
        words += ["--seeds", plan.tasks.seed_set]
    if plan.against:
        words += ["--against", plan.against]
    return f"To run them together:\n  {command('run', *words)}"
