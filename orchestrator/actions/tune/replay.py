"""Finding the round of a tuning run that a replay is about."""

from pairsweep.orchestrator.actions.tune.winner import chosen_point
from pairsweep.orchestrator.plan.rounds import Round, candidate_name, round_plan
from pairsweep.orchestrator.store.folder import RunFolder
from pairsweep.orchestrator.store.rounds import begun_rounds
from pairsweep.orchestrator.store.run import Run


def replayable(run: Run, policy: str, seed: int, against: str | None) -> tuple[Run, str, str | None]:
    """A run that has lanes for these policies, with their full names. The tuned policy's own name means the winner."""
    baseline = run.plan.sweep.baseline
    points = {name: chosen_point(run, name) for name in (policy, against) if name and name != baseline}
    names = {name: candidate_name(run.plan, point) for name, point in points.items()}
    policy = names.get(policy, policy)
    against = against and names.get(against, against)
    folder = RunFolder(run.path)
    round = Round(points=[], seeds=[seed])
    for begun in begun_rounds(run):
        if seed in begun.round.seeds and policy in [one.name for one in begun.run.plan.tasks.policies]:
            folder = begun.run.folder
            round = begun.round
    # The round's own lanes keep their numbers, by which its stored rows are found.
    others = [point for point in points.values() if point not in round.points]
    return Run(folder, round_plan(run.plan, round, bystanders=others)), policy, against
