"""The rounds that a tuning run has begun."""

from dataclasses import dataclass

from pydantic import ValidationError

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.files import replace_file
from pairsweep.orchestrator.plan.points import Point
from pairsweep.orchestrator.plan.rounds import Round, candidate_name, round_plan
from pairsweep.orchestrator.store.folder import RunFolder
from pairsweep.orchestrator.store.run import Run
from pairsweep.orchestrator.text import command


@dataclass(frozen=True)
class Begun:
    round: Round
    # The round's own plan, with the folder of its rows.
    run: Run


def refuse_tuning(run: Run) -> None:
    """For whatever needs a run's policies to have met the same seeds."""
    if run.plan.tuning:
        raise BadInput(
            f"{run.path} is a tuning run, whose candidates met different seeds. For a comparison of its winner:\n"
            f"  {command('confirm', run.path)}"
        )


def begun_rounds(run: Run) -> list[Begun]:
    """In their order. Any other kind of run has none."""
    return [_begun(run, folder, _read(folder)) for folder in run.folder.rounds()]


def tried_points(run: Run) -> dict[str, Point]:
    """Every candidate of every round, by its name."""
    points = [point for folder in run.folder.rounds() for point in _read(folder).points]
    return {candidate_name(run.plan, point): point for point in points}


def write_round(run: Run, number: int, round: Round) -> Begun:
    """Record a round before its first rollout. The caller holds the run's lock."""
    folder = RunFolder(run.path, number)
    folder.rollouts.mkdir(parents=True, exist_ok=True)
    folder.round_file.parent.mkdir(exist_ok=True)
    replace_file(folder.round_file, round.model_dump_json().encode())
    return _begun(run, folder, round)


def _begun(run: Run, folder: RunFolder, round: Round) -> Begun:
    return Begun(round, Run(folder, round_plan(run.plan, round)))


def _read(folder: RunFolder) -> Round:
    try:
        return Round.model_validate_json(folder.round_file.read_bytes())
    except ValidationError as error:
        raise BadInput(f"{folder.round_file} is damaged: {error.errors()[0]['msg']}") from None
