import os
from typing import Annotated

from typer import Option

from pairsweep.orchestrator.cli import options as o
from pairsweep.orchestrator.errors import BadInput


def adversarial(
    run: o.RunPath,
    policy: Annotated[str | None, Option(help="Only this candidate's seeds, or this grid's.")] = None,
    worst: Annotated[int, Option(min=0, help="How many of the largest losses to add.")] = 5,
    failed: Annotated[int, Option(min=0, help="How many failed seeds to add at most.")] = 100,
) -> None:
    """Add a run's failed and worst seeds to its sweep file's adversarial set."""
    from pairsweep.orchestrator.actions.adversarial import NAME, add_seeds, failed_seeds, worst_seeds
    from pairsweep.orchestrator.plan import seeds
    from pairsweep.orchestrator.protocol.looks import fresh_advice
    from pairsweep.orchestrator.protocol.winner import named_candidates
    from pairsweep.orchestrator.scores.from_run import read_run
    from pairsweep.orchestrator.store.ledger import read_ledger
    from pairsweep.orchestrator.store.run import Run
    from pairsweep.orchestrator.sweep.load import load_sweep
    from pairsweep.orchestrator.text import command, listing
    from pairsweep.workers.spec.text import counted, printable

    opened = Run.open(run)
    plan, source = opened.plan, read_run(opened)
    policies = plan.tasks.policies
    names = named_candidates(policies, source.baseline, policy) if policy else [own.name for own in policies]
    failures = failed_seeds(source, names)
    chosen = list(dict.fromkeys(failures[:failed] + worst_seeds(source, policies, policy, worst)))
    if not chosen:
        print(printable(f"{run} has no {'' if failures else 'failed or '}losing seeds to add."))
        return
    if not plan.sweep_file:
        raise BadInput(f"{run} has no sweep file to add to. In one, this goes under [seeds]:\n  {NAME} = {chosen}")
    path = opened.home / plan.sweep_file
    spans = seeds.union((seed, seed) for seed in chosen)
    for name, own in load_sweep(path).seeds.items():
        if seeds.is_holdout(name) and (both := seeds.shared(spans, seeds.spans_of(own))):
            why = f"{path}: seeds.{name} has {seeds.spelled(both)}, and a holdout shares no seed with another set."
            advice = fresh_advice(plan.sweep, plan.sweep_file, name, own, read_ledger(opened.home))
            raise BadInput(f"{why} Retire it, then try again. {advice}")
    added, shown = add_seeds(path, chosen, plan.tasks.seeds.params), os.path.relpath(path)
    if added:
        kinds = f"{len(set(added) & set(failures)):,} failed, {len(set(added) - set(failures)):,} worst"
        lines = [f"Added {counted(len(added), 'seed')} ({kinds}) to {shown}: {listing(list(map(str, added)), 10)}."]
        lines += ["They come from a holdout that has been retired."] * bool(plan.look.holdout)
    else:
        lines = [f"The adversarial set of {shown} has these seeds already."]
    if len(failures) > failed:
        lines.append(
            f"Of {counted(len(failures), 'failed seed')} the first {failed:,} were taken: --failed takes more."
        )
    print(printable("\n".join([*lines, f"To run them:\n  {command('run', shown, '--seeds', NAME)}"])))
