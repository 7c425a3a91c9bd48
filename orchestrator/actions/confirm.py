"""From a finished run to the request that confirms its winner on other seeds."""

import os
from dataclasses import dataclass, replace

from pairsweep.orchestrator.actions.tune.request import tuning_request, with_winner
from pairsweep.orchestrator.actions.tune.winner import chosen_point, sample_points
from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.freeze.freeze import Request, freeze
from pairsweep.orchestrator.freeze.programs.kept_builds import kept_builds
from pairsweep.orchestrator.freeze.reads import RunReads
from pairsweep.orchestrator.freeze.replays import unseen_change
from pairsweep.orchestrator.notices import notice
from pairsweep.orchestrator.plan import seeds
from pairsweep.orchestrator.plan.arrangement import seed_set
from pairsweep.orchestrator.plan.identity import changes, headline_digests
from pairsweep.orchestrator.plan.model import Plan
from pairsweep.orchestrator.plan.points import Point
from pairsweep.orchestrator.plan.rounds import candidate_name
from pairsweep.orchestrator.protocol.entries import describe_look, run_name, same_problem
from pairsweep.orchestrator.protocol.gaps import find_leads
from pairsweep.orchestrator.protocol.review import Review, record_outcome, review
from pairsweep.orchestrator.protocol.winner import find_winner, named_candidates, pick_checkpoints, trained_rivals
from pairsweep.orchestrator.report.build import build_report
from pairsweep.orchestrator.scores.from_run import read_run
from pairsweep.orchestrator.scores.model import Scores
from pairsweep.orchestrator.store.altered import altered_versions, is_check_pending
from pairsweep.orchestrator.store.games import games_played
from pairsweep.orchestrator.store.ledger import LEDGER, read_ledger
from pairsweep.orchestrator.store.run import Run
from pairsweep.orchestrator.sweep.load import load_sweep
from pairsweep.orchestrator.sweep.schema import PolicyTable, SeedSet, Sweep
from pairsweep.orchestrator.text import command, listing
from pairsweep.workers.spec.job import Policy
from pairsweep.workers.spec.text import counted, one_line

# Far from the seeds that a tuning set will grow into.
_FAR = 1_000_000


@dataclass(frozen=True)
class _Choice:
    """What a run puts forward: the baseline and, if it has candidates, its winner."""

    sides: list[str]
    # Each of their policies and checkpoints.
    kept: set[tuple[str, str | None]]
    # The run's review, with the report of the chosen checkpoints.
    review: Review
    # What to tell the user about it.
    lines: list[str]


def confirmation(run: Run, policy: str | None, set_name: str, params: Point | None = None) -> Request:
    """Make the request that confirms a run's winner. All but the winner's code is the sweep file's as it is now.

    For a tuning run, `params` may stand for its winner.
    """
    plan = run.plan
    if plan.tuning:
        return _tuned_confirmation(run, chosen_point(run, policy) if params is None else params, set_name)
    if params is not None:
        raise BadInput(f"{run.path} is not a tuning run, so its policies' params are fixed.")
    choice = _choose(run, policy)
    lines = list(choice.lines)
    sweep = _narrowed_sweep(run, choice.sides, set_name)
    # Fresh seeds do not renew the training runs, so the luck that made these win is still in them.
    rivals = trained_rivals(plan.tasks.policies, plan.sweep.baseline, choice.sides[-1])
    if rivals > 1 or (rivals and plan.confirms):
        sweep = sweep.model_copy(update={"alpha": min(sweep.alpha, plan.sweep.alpha / rivals)})
    if rivals > 1:
        lines.append(
            f"Its training runs were chosen among {rivals:,} candidates', and fresh seeds keep their luck, so alpha is "
            f"{sweep.alpha:.2g}. New training runs need no such allowance."
        )
    request = Request(
        sweep,
        run.home,
        plan.sweep_file,
        set_name,
        keep=lambda one: _key(one) in choice.kept,
        confirms=choice.review.entry.run,
        versions_checked=plan.checks_versions and not is_check_pending(run),
        seen_games=games_played(run, choice.sides[-1]),
        against=plan.against,
        kept_builds=kept_builds(run, sweep),
    )
    now = _unchanged_plan(run, request, choice.kept)
    try:
        record_outcome(run, replace(choice.review, leads=find_leads(choice.review.report, headline_digests(now))))
    except OSError as error:
        raise BadInput(f"cannot write {run.home / LEDGER}: {error.strerror}.") from None
    notice("\n".join(lines))
    return request if set_name in sweep.seeds else _on_own_holdout(request, now)


def _tuned_confirmation(run: Run, point: Point, set_name: str) -> Request:
    plan = run.plan
    assert plan.tuning
    name = plan.tuning.policy
    today = _narrowed_sweep(run, [policy.name for policy in plan.tasks.policies], set_name)
    confirms = run_name(run.path, run.home)
    request = Request(
        today, run.home, plan.sweep_file, set_name, confirms=confirms, kept_builds=kept_builds(run, today)
    )
    _unchanged_plan(run, tuning_request(request, name, sample_points(run)), set(map(_key, plan.tasks.policies)))
    request = replace(request, seen_games=games_played(run, candidate_name(plan, point)))
    request = replace(request, sweep=with_winner(request, name, plan.sweep.policies[name].params | point))
    notice(f"Confirming {one_line(candidate_name(plan, point))} from {run.path}.")
    return request if set_name in today.seeds else _on_own_holdout(request, _frozen_again(run, request))


def _on_own_holdout(request: Request, plan: Plan) -> Request:
    holdout = _own_holdout(plan, request.sweep)
    notice(f"No holdout is set, so it takes seeds {seeds.spelled(seeds.spans_of(holdout))}.")
    return replace(request, sweep=_with_set(request.sweep, {**request.sweep.seeds, request.seed_set: holdout}))


def _choose(run: Run, policy: str | None) -> _Choice:
    plan = run.plan
    names = named_candidates(plan.tasks.policies, plan.sweep.baseline, policy)
    every = read_run(run)
    reviewed = review(run, every)
    if not reviewed.report.complete:
        raise BadInput(
            f"{run.path} is unfinished, so it has no winner yet. To finish it:\n  {command('resume', run.path)}"
        )
    source = pick_checkpoints(every)
    picks = plan.tasks.seed_set == "validation" and any(series.checkpoint for series in source.series)
    if not names and not picks:
        raise BadInput(
            f"{run.path} has no candidate to confirm, only the baseline. To get a verdict, play the working tree "
            f"against a commit or an earlier run, and confirm that:\n  {command('run', '--against', 'REV_OR_RUN')}"
        )
    if picks:
        reviewed = replace(reviewed, report=build_report(source))
    sides = [plan.sweep.baseline]
    if names:
        sides.append(find_winner(reviewed.report, names))
    chosen = " from"
    if len(names) > 1:
        where = f" at {reviewed.report.comparisons[-1].budget}" if len(plan.sweep.budgets) > 1 else ""
        chosen = f", the best of {len(names):,}{where} in"
    lines = [f"Confirming {one_line(sides[-1])}{chosen} {run.path}."]
    if picks:
        lines += _picked(source, sides)
    kept = {(series.policy, series.checkpoint) for series in source.series if series.policy in sides}
    return _Choice(sides, kept, reviewed, lines)


def _narrowed_sweep(run: Run, sides: list[str], set_name: str) -> Sweep:
    """Today's sweep, with only the tables of these policies."""
    plan = run.plan
    sweep = load_sweep(run.home / plan.sweep_file) if plan.sweep_file else plan.sweep
    if set_name in sweep.seeds or set_name != "holdout":
        seed_set(sweep, set_name)
    elif plan.tasks.cases:
        raise BadInput(
            f"{run.path} played the cases in {plan.tasks.seeds.cases}, and more cannot be made up. "
            'Put a file of unseen ones among the [seeds]:\n  holdout = { cases = "test.csv" }'
        )
    if plan.against:
        sweep = sweep.model_copy(update={"baseline": plan.sweep.baseline, "policies": _as_played(plan, sweep)})
    tables = {policy.grid or policy.name for policy in plan.tasks.policies if policy.name in sides}
    if sweep.baseline != plan.sweep.baseline or not tables <= sweep.policies.keys():
        raise _changed(run, set_name, [f"{plan.sweep_file} has other policies or another baseline"])
    policies = {name: _pinned(plan, name, table) for name, table in sweep.policies.items() if name in tables}
    return sweep.model_copy(update={"policies": policies})


def _as_played(plan: Plan, today: Sweep) -> dict[str, PolicyTable]:
    """The tables of a run whose baseline or versions came from the command line, and so are in no file."""
    return {
        name: table if name == plan.sweep.baseline or table.version else today.policies.get(name, table)
        for name, table in plan.sweep.policies.items()
    }


def _pinned(plan: Plan, name: str, table: PolicyTable) -> PolicyTable:
    """The table with the commit that its `rev` meant in the run, since "HEAD" and "auto" move."""
    commit = next((policy.commit for policy in plan.tasks.policies if (policy.grid or policy.name) == name), None)
    if table.rev and table.rev == plan.sweep.policies[name].rev:
        return table.model_copy(update={"rev": commit})
    return table


def _frozen_again(run: Run, request: Request) -> Plan:
    """Freeze the request on the run's own seeds, so that inputs can be compared too."""
    sweep = _with_set(request.sweep, {"again": run.plan.tasks.seeds})
    return freeze(replace(request, sweep=sweep, seed_set="again")).plan


def _unchanged_plan(run: Run, request: Request, kept: set[tuple[str, str | None]]) -> Plan:
    """The request's plan on the run's own seeds. Refuses any change to the `kept` policies and checkpoints."""
    now = _frozen_again(run, request)
    missing = kept - set(map(_key, now.tasks.policies))
    gone = sorted({f"{checkpoint or name} is gone" for name, checkpoint in missing})
    lanes = [index for index, lane in enumerate(run.plan.tasks.lanes) if _key(lane.policy) in kept]
    if reason := next((why for name, why in altered_versions(run).items() if name in dict(kept)), None):
        raise BadInput(f"{run.path} cannot be confirmed: {reason}")
    if changed := gone or changes(run.plan, now) or RunReads(run).changes(lanes):
        raise _changed(run, request.seed_set, changed)
    if change := unseen_change(run, lanes):
        raise BadInput(f"{run.path} cannot be confirmed: {change}")
    return now


def _key(policy: Policy) -> tuple[str, str | None]:
    return policy.name, policy.checkpoint


def _with_set(sweep: Sweep, sets: dict[str, SeedSet]) -> Sweep:
    return sweep.model_copy(update={"seeds": sets})


def _own_holdout(plan: Plan, sweep: Sweep) -> SeedSet:
    """As many seeds as the run had, never seen. The same code gets the same ones again, and so no second draw."""
    ledger = read_ledger(plan.code.home)
    entry = describe_look(plan, "")
    own = plan.tasks.seeds
    for other in ledger.entries:
        alike = (other.code, other.setting, other.shift) == (entry.code, entry.setting, entry.shift)
        if alike and other.holdout == "fresh" and len(other.seeds) == 1 and same_problem(entry, other):
            return SeedSet(start=other.seeds[0][0], count=seeds.count(other.seeds), params=own.params, grid=own.grid)
    wanted = len(plan.tasks.seeds.values)
    # Inputs that nothing generates exist only for low seeds.
    lowest = 0 if any(problem.input and not problem.generator for problem in plan.tasks.problems) else _FAR
    start = seeds.fresh_start(sweep, [other.seeds for other in ledger.entries], wanted, lowest)
    return SeedSet(start=start, count=wanted, params=own.params, grid=own.grid)


def _changed(run: Run, set_name: str, changed: list[str]) -> BadInput:
    restore = command("restore", run.path, "--to", "FOLDER")
    text = f"{run.path} measured other code: {listing(changed)}.\nRestore it (`{restore}` gives its sources), "
    if not run.plan.sweep_file:
        return BadInput(text + "or compare again and confirm that run.")
    sweep = os.path.relpath(run.home / run.plan.sweep_file)
    return BadInput(f"{text}or run today's code:\n  {command('run', sweep, '--seeds', set_name)}")


def _picked(source: Scores, sides: list[str]) -> list[str]:
    lines = []
    for name in sides:
        paths = list(dict.fromkeys(own.checkpoint for own in source.series if own.policy == name and own.checkpoint))
        if paths:
            best = "best checkpoints" if len(paths) > 1 else "best checkpoint"
            runs = counted(len(paths), "training run")
            lines.append(one_line(f"The {best} of {name}'s {runs} on validation seeds: {listing(paths, 8)}."))
    return lines
