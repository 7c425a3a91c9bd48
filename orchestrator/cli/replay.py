from pathlib import Path
from typing import Annotated

from typer import Option

from pairsweep.orchestrator.cli import options as o


def replay(
    run: o.RunPath,
    policy: Annotated[str, Option(help="The policy to run again.", show_default=False)],
    seed: Annotated[int, Option(min=0, max=2**62 - 1, metavar="N", help="Its seed.", show_default=False)],
    budget: Annotated[str | None, Option(help="Which budget, if the run has several.")] = None,
    problem: Annotated[str | None, Option(help="Which problem, if the run has several.")] = None,
    checkpoint: Annotated[str | None, Option(metavar="PATH", help="Which of the policy's checkpoints.")] = None,
    against: Annotated[str | None, Option(metavar="POLICY", help="Show where this policy first diverges.")] = None,
    opponent: Annotated[str | None, Option(metavar="POLICY", help="In a match: whom it played, if several.")] = None,
    seat: Annotated[
        int | None, Option(min=0, max=1, metavar="0|1", help="In a match: only the game in this seat.")
    ] = None,
    current: Annotated[bool, Option("--current", help="Use today's code, not the run's copy.")] = False,
    pdb: Annotated[bool, Option("--pdb", help="Open the debugger where it raises or passes its deadline.")] = False,
    video: Annotated[
        Path | None, Option(metavar="FILE", help="Record a Gymnasium episode as .mp4, or two with --against.")
    ] = None,
) -> None:
    """Run one rollout again in the foreground, with a trace of its steps."""
    from pairsweep.orchestrator.actions.replay.choice import Choice
    from pairsweep.orchestrator.actions.replay.rerun import Replay, show_divergence
    from pairsweep.orchestrator.actions.replay.video import filming
    from pairsweep.orchestrator.errors import BadInput
    from pairsweep.orchestrator.store.run import Run

    opened = Run.open(run)
    if opened.plan.tuning:
        from pairsweep.orchestrator.actions.tune.replay import replayable

        opened, policy, against = replayable(opened, policy, seed, against)
    choices = [Choice(policy, problem, budget, checkpoint)]
    if opened.plan.tasks.is_match:
        if video:
            raise BadInput("--video records an agent in a Gymnasium environment, and this run is a match.")
        from pairsweep.orchestrator.actions.replay.games import MatchReplay

        MatchReplay(opened, choices[0], opponent or against, seat, seed, current=current, debug=pdb).play_games()
        return
    if opponent or seat is not None:
        raise BadInput("--opponent and --seat are for matches, and this run is none.")
    if against:
        choices = choices[0].pair(against, opened.plan.tasks.lanes)
    with filming(video) as film:
        rerun = Replay(opened, choices, seed, current=current, debug=pdb)
        first = rerun.play(choices[0], film=film)
        if against:
            print()
            second = rerun.play(choices[1], show_steps=False, film=film)
            print()
            show_divergence(first, second)
