"""The games that a look played, kept in the ledger so that a holdout knows them after the run is deleted."""

from pairsweep.orchestrator.scores.games import MARK_LENGTH, games_played, mark_of
from pairsweep.orchestrator.store.ledger import Games, Ledger, appending
from pairsweep.orchestrator.store.run import Run


def record_games(run: Run) -> None:
    """Add the run's games that the ledger lacks, so that they outlive its folder. Raises OSError."""
    marks = set(map(mark_of, games_played(run)))
    with appending(run.home) as (ledger, lines):
        new = marks - recorded_marks(ledger, run.plan.id)
        if new or run.plan.id not in ledger.games:
            lines.append(Games(id=run.plan.id, marks="".join(sorted(new))))


def recorded_marks(ledger: Ledger, look: str) -> set[str]:
    text = ledger.games.get(look, "")
    return {text[at : at + MARK_LENGTH] for at in range(0, len(text), MARK_LENGTH)}
