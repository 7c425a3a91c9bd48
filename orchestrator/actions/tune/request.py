"""From a sweep to the request that freezes a tuning run."""

from dataclasses import replace

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.freeze.freeze import Request
from pairsweep.orchestrator.plan.arrangement import seed_set
from pairsweep.orchestrator.plan.model import Tuning
from pairsweep.orchestrator.plan.pairings import BLOCK_LANES
from pairsweep.orchestrator.plan.points import Point
from pairsweep.orchestrator.plan.seeds import is_holdout
from pairsweep.orchestrator.plan.space import ParamSpace
from pairsweep.orchestrator.sweep.load import parse_sweep
from pairsweep.orchestrator.sweep.schema import Sweep
from pairsweep.orchestrator.sweep.units import parse_seconds
from pairsweep.orchestrator.text import listing
from pairsweep.stats.search.schedule import FEWEST_ROLLOUTS
from pairsweep.workers.spec.text import suggestion


def ask_search(request: Request, policy: str | None, rollouts: int | None, time: str | float | None) -> Tuning:
    """Check a search within `rollouts` or within `time`, which is like "10min" or is in seconds."""
    sweep = request.sweep
    searchable = [name for name, table in sweep.policies.items() if table.search or table.grid]
    name = tuned_policy(request, policy, searchable)
    if name not in searchable:
        raise BadInput(
            f"policies.{name} has nothing to tune. Give it ranges or choices, like:\n"
            '  search = { c = { low = 0.1, high = 10.0, log = true }, rule = ["max", "mean"] }'
        )
    if (rollouts is None) == (time is None):
        raise BadInput("say how much to spend: either --rollouts 2000 or --time 10min.")
    fewest = FEWEST_ROLLOUTS * max(len(sweep.problems), 1)
    if any(problem.traits.is_match for problem in (sweep.problem, *sweep.problems.values()) if problem):
        fewest *= BLOCK_LANES
    if rollouts is not None and not (isinstance(rollouts, int) and rollouts >= fewest):
        raise BadInput(f"--rollouts must be a whole number of at least {fewest}, not {rollouts}.")
    return Tuning(policy=name, rollouts=rollouts, seconds=_seconds(time))


def tuned_policy(request: Request, asked: str | None, likely: list[str]) -> str:
    """The policy that was asked for, or else the only likely one, or else the only candidate."""
    sweep = request.sweep
    if asked is not None and asked not in sweep.policies:
        raise BadInput(f'there is no policy "{asked}". {suggestion(asked, sweep.policies)}')
    candidates = [name for name in sweep.policies if name != sweep.baseline]
    names = [asked] if asked else likely or candidates or [sweep.baseline]
    if len(names) > 1:
        raise BadInput(f"say which --policy to tune: it could be {listing(names, 8)}.")
    if sweep.policies[names[0]].checkpoints:
        raise BadInput(f"policies.{names[0]}: checkpoints cannot be tuned. Name one of them in params instead.")
    seed_set(sweep, request.seed_set)
    if is_holdout(request.seed_set):
        raise BadInput(f"tuning on seeds.{request.seed_set} would spend it. Keep it for `pairsweep confirm`.")
    return names[0]


def tuning_request(request: Request, name: str, samples: list[Point] | None = None) -> Request:
    """Freeze the baseline, and this policy at `samples` or at those of its search. Only the last budget is used."""
    sweep = _narrowed(request, name)
    samples = samples or ParamSpace(sweep.policies[name].search).samples()
    sweep = sweep.model_copy(update={"budgets": sweep.budgets[-1:]})
    return replace(request, sweep=sweep, points={name: samples})


def _narrowed(request: Request, name: str) -> Sweep:
    """The sweep with only the baseline and this policy, whose grid has become part of its search."""
    keys = request.sweep.model_dump()
    table = keys["policies"][name]
    table |= {"search": table["grid"] | table["search"], "grid": {}}
    keys["policies"] = {kept: keys["policies"][kept] for kept in (request.sweep.baseline, name)}
    return parse_sweep(keys, request.sweep_file or "sweep")


def with_winner(request: Request, name: str, params: Point) -> Sweep:
    """The sweep with this policy at these params. A baseline stays as it is, and meets itself as "tuned"."""
    keys = request.sweep.model_dump()
    table = keys["policies"][name] | {"params": params, "search": {}, "grid": {}}
    if name == request.sweep.baseline:
        name = "retuned" if name == "tuned" else "tuned"
    keys["policies"][name] = table
    return parse_sweep(keys, request.sweep_file or "sweep")


def _seconds(time: str | float | None) -> float | None:
    try:
        return None if time is None else parse_seconds(time if isinstance(time, str) else f"{time}s")
    except ValueError as error:
        raise BadInput(f"--time: {error}") from None
