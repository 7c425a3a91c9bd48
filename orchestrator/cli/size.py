from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from pairsweep.orchestrator.cli import options as o

if TYPE_CHECKING:
    from pairsweep.orchestrator.actions.size import Sizing

_SMALL_PILOT = 30
_WORTH_SAYING = 0.01


def size(
    source: Annotated[Path, Argument(metavar="RUN|SWEEP", help="An earlier run, or a sweep to pilot.")] = Path(
        "sweep.toml"
    ),
    *,
    difference: Annotated[float, Option(help="The true mean difference to detect, or Elo.", show_default=False)],
    power: Annotated[float, Option(help="The chance of detecting it, from 0.5 to 0.99.")] = 0.8,
    policy: Annotated[str | None, Option(help="Size a run of only this candidate, or this grid.")] = None,
    pilot: Annotated[int, Option(help="How many seeds a sweep's pilot takes at most.")] = 50,
    out: o.Out = None,
    workers: o.Workers = None,
    ray: o.Ray = None,
    no_ray: o.NoRay = False,
    json: o.Json = False,
) -> None:
    """Say how many seeds, and how long, it takes to detect a difference."""
    from dataclasses import asdict
    from json import dumps

    from pairsweep.orchestrator.actions.interrupts import interrupt_on_signals
    from pairsweep.orchestrator.actions.run import PoolChoice, start
    from pairsweep.orchestrator.actions.size import earlier_run, pilot_request, refuse_unsizable, size_from
    from pairsweep.orchestrator.freeze.freeze import Request

    refuse_unsizable(difference, power, pilot, workers)
    run = earlier_run(source)
    if run is None:
        interrupt_on_signals()
        with start(
            pilot_request(Request.from_file(source), policy, pilot), PoolChoice(workers, ray, no_ray), out
        ) as piloted:
            run = piloted.run
    sizing = size_from(run, difference, power, policy, workers)
    print(dumps(asdict(sizing), indent=1) if json else _in_words(sizing))


def _in_words(sizing: "Sizing") -> str:
    from textwrap import fill

    from pairsweep.orchestrator.text import duration
    from pairsweep.workers.spec.text import counted, one_line

    who = f"{sizing.candidate}{f' at {sizing.budget}' if sizing.budget else ''} against {sizing.baseline}"
    basis = f"From {counted(sizing.pilot, 'pair')} of {who} in {sizing.run}"
    basis += f", the noisiest in a run of {sizing.comparisons:,} comparisons." if sizing.comparisons > 1 else "."
    if sizing.pilot_failed:
        flaw = "a repeated game" if sizing.scale == "elo" else "a failure"
        basis += f" That leaves out {counted(sizing.pilot_failed, 'seed')} with {flaw}."
    if sizing.pilot < _SMALL_PILOT:
        basis += " So few can miss the rare results that matter most."
    amount = (
        f"{sizing.difference:.3%}".rstrip("0%").rstrip(".") + "%"
        if sizing.scale == "relative"
        else f"{sizing.difference:g}"
    )
    aside = "start-up"
    if sizing.scale == "elo":
        aside = "start-up and the referee's time"
        amount += " Elo"
    runs = f" and {sizing.training_runs:,} training runs a side" if sizing.training_runs else ""
    answer = (
        f"To detect a difference of {amount} with {sizing.power:.0%} power, a fresh run needs "
        f"{counted(sizing.n, 'seed')}{runs}. {'With the present training runs that' if runs else 'That'} is "
        f"{counted(sizing.rollouts, 'rollout')}, or about {duration(sizing.seconds)} on "
        f"{counted(sizing.workers, 'worker')}, {aside} aside."
    )
    paragraphs = [basis, answer]
    if sizing.withheld >= _WORTH_SAYING:
        paragraphs.append(
            f"But with failures as frequent as here, its verdict would be withheld about {sizing.withheld:.0%} of the "
            "time. Mend them, or set failure_score to what a failure is worth, which must be no better than any real "
            "score, and size again."
        )
    return "\n\n".join(fill(one_line(text), 80, break_long_words=False, break_on_hyphens=False) for text in paragraphs)
