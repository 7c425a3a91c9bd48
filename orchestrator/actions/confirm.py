"""From a finished run to the request that confirms its winner on other seeds."""

import os
from dataclasses import replace

from pairsweep.orchestrator.actions.report import report_run
from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.freeze.freeze import Request, freeze
from pairsweep.orchestrator.freeze.packages import site_for
from pairsweep.orchestrator.freeze.programs.kept_builds import kept_builds
from pairsweep.orchestrator.notices import notice
from pairsweep.orchestrator.plan import seeds
from pairsweep.orchestrator.plan.arrangement import seed_set
from pairsweep.orchestrator.plan.model import Plan
from pairsweep.orchestrator.protocol.entries import (
    describe_look,
    files_from_home,
    headline_digests,
    run_name,
    same_problem,
)
from pairsweep.orchestrator.protocol.gaps import find_leads
from pairsweep.orchestrator.protocol.review import record_outcome
from pairsweep.orchestrator.protocol.winner import find_winner, named_candidates, pick_checkpoints, trained_rivals
from pairsweep.orchestrator.report.build import build_report
from pairsweep.orchestrator.scores.from_run import read_run
from pairsweep.orchestrator.scores.model import Scores
from pairsweep.orchestrator.store.ledger import LEDGER, read_ledger
from pairsweep.orchestrator.store.run import Run
from pairsweep.orchestrator.sweep.load import load_sweep
from pairsweep.orchestrator.sweep.schema import SeedSet, Sweep
from pairsweep.orchestrator.text import command, listing
from pairsweep.workers.spec.text import counted, one_line

# Far from the seeds that a tuning set will grow into.
_FAR = 1_000_000


def confirmation(run: Run, policy: str | None, set_name: str) -> Request:
    """Everything but the winner's code comes from the sweep file as it is now."""
    plan, home = run.plan, run.home
    names = named_candidates(plan.tasks.policies, plan.sweep.baseline, policy)
    if not (whole := report_run(run)).complete:
        raise BadInput(
            f"{run.path} is unfinished, so it has no winner yet. To finish it:\n  {command('resume', run.path)}"
        )
    source = pick_checkpoints(read_run(run))
    picks = plan.tasks.seed_set == "validation" and any(series.checkpoint for series in source.series)
    if not names and not picks:
        raise BadInput(f"{run.path} has no candidate to confirm, only the baseline.")
    report = build_report(source) if picks else whole
    sides = [plan.sweep.baseline, *([find_winner(report, names)] if names else [])]
    kept = {(series.policy, series.checkpoint) for series in source.series if series.policy in sides}

    sweep = load_sweep(home / plan.sweep_file) if plan.sweep_file else plan.sweep
    if set_name in sweep.seeds or set_name != "holdout":
        seed_set(sweep, set_name)
    tables = {own.grid or own.name for own in plan.tasks.policies if own.name in sides}
    if sweep.baseline != plan.sweep.baseline or not tables <= sweep.policies.keys():
        raise _changed(run, set_name, [f"{plan.sweep_file} has other policies or another baseline"])
    sweep = sweep.model_copy(update={"policies": {n: table for n, table in sweep.policies.items() if n in tables}})
    # Fresh seeds do not renew the training runs, so the luck that made these win is still in them.
    rivals = trained_rivals(plan.tasks.policies, plan.sweep.baseline, sides[-1])
    if rivals > 1 or (rivals and plan.confirms):
        sweep = sweep.model_copy(update={"alpha": min(sweep.alpha, plan.sweep.alpha / rivals)})
    name = run_name(run.path, home)
    request = Request(sweep, home, plan.sweep_file, set_name, lambda p: (p.name, p.checkpoint) in kept, name)
    request = replace(request, kept_builds=kept_builds(run, sweep))

    # On the run's own seeds, so that its inputs can be compared too.
    again = replace(request, sweep=_with_set(sweep, {"again": plan.tasks.seeds}), seed_set="again")
    now = freeze(again, site=site_for(sweep, home)).plan
    if changes := _changes(plan, now, kept):
        raise _changed(run, set_name, changes)
    try:
        entry = read_ledger(home).entry(plan.id) or describe_look(plan, name)
        record_outcome(run, entry, report, find_leads(report, headline_digests(now)))
    except OSError as error:
        raise BadInput(f"cannot write {home / LEDGER}: {error.strerror}.") from None

    where = f" at {report.comparisons[-1].budget}" if names[1:] and plan.sweep.budgets[1:] else ""
    chosen = f", the best of {len(names):,}{where} in" if names[1:] else " from"
    said = [f"Confirming {one_line(sides[-1])}{chosen} {run.path}."]
    said += _picked(source, sides) if picks else []
    if rivals > 1:
        said.append(
            f"Its training runs were chosen among {rivals:,} candidates', and fresh seeds keep their luck, so alpha is "
            f"{sweep.alpha:.2g}. New training runs need no such allowance."
        )
    if set_name not in sweep.seeds:
        holdout = _own_holdout(now, sweep)
        request = replace(request, sweep=_with_set(sweep, {**sweep.seeds, set_name: holdout}))
        said.append(f"No holdout is set, so it takes seeds {seeds.spelled(seeds.spans_of(holdout))}.")
    notice("\n".join(said))
    return replace(request, confirms=entry.run)


def _with_set(sweep: Sweep, sets: dict[str, SeedSet]) -> Sweep:
    return sweep.model_copy(update={"seeds": sets})


def _own_holdout(plan: Plan, sweep: Sweep) -> SeedSet:
    """As many seeds as the run had, never seen. The same code gets the same ones again, and so no second draw."""
    ledger, entry = read_ledger(plan.code.home), describe_look(plan, "")
    params = plan.tasks.seeds.params
    for other in ledger.entries:
        alike = (other.code, other.setting, other.shift) == (entry.code, entry.setting, entry.shift)
        if alike and other.holdout == "fresh" and len(other.seeds) == 1 and same_problem(entry, other):
            return SeedSet(start=other.seeds[0][0], count=seeds.count(other.seeds), params=params)
    wanted = len(plan.tasks.seeds.values)
    # Inputs that nothing generates exist only for low seeds.
    lowest = 0 if any(problem.input and not problem.generator for problem in plan.tasks.problems) else _FAR
    start = seeds.fresh_start(sweep, [other.seeds for other in ledger.entries], wanted, lowest)
    return SeedSet(start=start, count=wanted, params=params)


def _changes(old: Plan, new: Plan, kept: set[tuple[str, str | None]]) -> list[str]:
    """Equal digests prove that nothing changed. Unequal ones may come from the policies that were left out."""
    before, after = (
        {(p.name, p.checkpoint): (p, own) for p, own in zip(plan.tasks.policies, plan.code.policies, strict=True)}
        for plan in (old, new)
    )
    if gone := sorted({checkpoint or name for name, checkpoint in kept - after.keys()}):
        return [f"{name} is gone" for name in gone]
    differing = [key for key in after if before[key][1] != after[key][1]]
    if not differing and old.code.problems == new.code.problems:
        return []
    files, now = (files_from_home(plan, plan.code.frozen | plan.code.watched) for plan in (old, new))
    changes = [f"{name} changed" for name, own in now.items() if files.get(name, own) != own]
    changes += [f"{name} is new" for name in now.keys() - files.keys() if os.path.splitext(name)[1] == ".py"]
    changes += {f"{key[0]} has other settings" for key in differing if before[key][0] != after[key][0]}
    return changes + ["the problem has other settings"] * (old.tasks.problems != new.tasks.problems)


def _changed(run: Run, set_name: str, changes: list[str]) -> BadInput:
    text = (
        f"{run.path} measured other code: {listing(changes)}.\nRestore it ({run.path / 'code'} has the run's sources), "
    )
    if not run.plan.sweep_file:
        return BadInput(text + "or compare again and confirm that run.")
    sweep = os.path.relpath(run.home / run.plan.sweep_file)
    return BadInput(f"{text}or run today's code:\n  {command('run', sweep, '--seeds', set_name)}")


def _picked(source: Scores, sides: list[str]) -> list[str]:
    lines = []
    for name in sides:
        paths = list(dict.fromkeys(own.checkpoint for own in source.series if own.policy == name and own.checkpoint))
        if paths:
            best = f"best checkpoint{'s' * (len(paths) > 1)}"
            runs = counted(len(paths), "training run")
            lines.append(one_line(f"The {best} of {name}'s {runs} on validation seeds: {listing(paths, 8)}."))
    return lines
