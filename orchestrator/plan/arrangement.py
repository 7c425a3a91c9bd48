"""Arranging policies, problems, budgets and seeds into lanes, blocks and stages."""

from collections.abc import Collection, Iterator, Sequence
from itertools import product, zip_longest

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.plan.model import LaneKey, Tasks
from pairsweep.orchestrator.plan.pairings import Entrant, meetings, pair_lanes, pair_rivals
from pairsweep.orchestrator.plan.shifts import Shifted, shifted_problems
from pairsweep.orchestrator.sweep.schema import SeedSet, Sweep
from pairsweep.orchestrator.sweep.units import parse_budget, parse_seconds
from pairsweep.workers.spec.job import Budget, Policy, Problem
from pairsweep.workers.spec.layout import LIVE_LANES
from pairsweep.workers.spec.text import suggestion

MAX_LANES = 200_000
DEFAULT_DEADLINE = 600.0
_BLOCK_SECONDS = 60
_STAGE_LANES = 32
# Only to size blocks, when a budget is per step and the problem states no max_steps.
_GUESSED_STEPS = 100


def seed_set(sweep: Sweep, name: str) -> SeedSet:
    if name not in sweep.seeds:
        raise BadInput(f'there is no seed set "{name}". {suggestion(name, sweep.seeds)}')
    if not sweep.seeds[name].values:
        raise BadInput(f"seeds.{name}: there must be at least 1 seed.")
    return sweep.seeds[name]


def arrange(sweep: Sweep, policies: list[Policy], set_name: str, apart: Collection[str] = ()) -> Tasks:
    """Lay out every task. The policies named in `apart` come last, since their rollouts will be copied, not run."""
    seeds = seed_set(sweep, set_name)
    shifted = shifted_problems(sweep, seeds)
    problems = [one.problem for one in shifted]
    budgets: list[Budget | None] = [parse_budget(text, sweep.grace) for text in sweep.budgets] or [None]
    per_table = len(problems) // max(1, len(sweep.problems))
    lanes = sum(per_table if policy.trained_on else len(problems) for policy in policies) * len(budgets)
    if lanes > MAX_LANES:
        raise BadInput(f"policies x problems x budgets come to {lanes:,}. The limit is {MAX_LANES:,}.")
    if problems[0].traits.is_match:
        keys, stages = _lay_out_match(sweep, policies, problems, budgets)
    elif any(policy.trained_on for policy in policies):
        keys, stages = _lay_out_by_problem(sweep, policies, shifted, budgets, apart)
    else:
        keys, stages = _lay_out(sweep, policies, problems, budgets, apart)
    return Tasks(
        seed_set=set_name,
        seeds=seeds,
        policies=policies,
        problems=problems,
        budgets=budgets,
        lane_keys=keys,
        stages=stages,
        pairings=pairings_of(keys, policies, sweep.baseline),
        checks_batches=True,
    )


def _lay_out(
    sweep: Sweep, policies: list[Policy], problems: list[Problem], budgets: list[Budget | None], apart: Collection[str]
) -> tuple[list[LaneKey], list[list[int]]]:
    baseline = _repeatable_baseline(sweep, policies, apart)
    keys: list[LaneKey] = []
    stages: list[list[int]] = []
    for cast in _casts(policies, apart, baseline if _all_timed(budgets) else None):
        blocks = []
        for (p, problem), (b, budget) in product(enumerate(problems), enumerate(budgets)):
            deadline = _deadline(sweep, problem, budget)
            seconds = _rollout_seconds(budget, problem.max_steps or _GUESSED_STEPS)
            repeated = (seconds or len(cast) > LIVE_LANES) and policies[cast[0]].name not in apart
            for block in _blocks(cast, baseline if repeated else None, seconds):
                keys += [LaneKey(index, p, b, deadline) for index in block]
                blocks.append(len(block))
        stages += _packed(blocks, [policies[index] for index in cast])
    return keys, stages


def _lay_out_by_problem(
    sweep: Sweep, policies: list[Policy], shifted: list[Shifted], budgets: list[Budget | None], apart: Collection[str]
) -> tuple[list[LaneKey], list[list[int]]]:
    """One problem after another, each with the checkpoints that were trained on it."""
    keys: list[LaneKey] = []
    stages: list[list[int]] = []
    for number, (problem, table, _) in enumerate(shifted):
        players = [index for index, policy in enumerate(policies) if policy.trained_on in (None, table)]
        own_keys, own_stages = _lay_out(sweep, [policies[index] for index in players], [problem], budgets, apart)
        keys += [key._replace(policy=players[key.policy], problem=number) for key in own_keys]
        stages += own_stages
    return keys, stages


def _lay_out_match(
    sweep: Sweep, policies: list[Policy], problems: list[Problem], budgets: list[Budget | None]
) -> tuple[list[LaneKey], list[list[int]]]:
    if sum(policy.name == sweep.baseline for policy in policies) > 1:
        raise BadInput(f"policies.{sweep.baseline}: a match's baseline is one bot. Name one checkpoint.")
    if any(policy.trained_on for policy in policies):
        raise BadInput("a match's bots play every problem, so their checkpoints cannot have {problem}.")
    bots = len(policies)
    lanes = 4 * (bots * (bots - 1) // 2 if sweep.round_robin else bots - 1) * len(problems) * len(budgets)
    if lanes > MAX_LANES:
        raise BadInput(f"a seed would have {lanes // 2:,} games. The limit is {MAX_LANES // 2:,}.")
    keys: list[LaneKey] = []
    for pair, p, b in product(meetings(bots, sweep.round_robin), range(len(problems)), range(len(budgets))):
        own = [LaneKey(bot, p, b, _deadline(sweep, problems[p], policies[bot].budget or budgets[b])) for bot in pair]
        keys += swapped_seats(*own)
    return keys, _packed([4] * (len(keys) // 4), policies)


def swapped_seats(candidate: LaneKey, opponent: LaneKey) -> list[LaneKey]:
    """A match's block: the game in which the candidate sits first, and then the other."""
    return [
        candidate._replace(opponent=opponent.policy, seat=0),
        opponent._replace(opponent=candidate.policy, seat=1),
        opponent._replace(opponent=candidate.policy, seat=0),
        candidate._replace(opponent=opponent.policy, seat=1),
    ]


def pairings_of(keys: Sequence[LaneKey], policies: Sequence[Policy], baseline: str) -> list[int | None]:
    if rivals := [(key.policy, key.opponent) for key in keys if key.opponent is not None]:
        return pair_rivals(rivals)
    entrants = []
    for key in keys:
        policy = policies[key.policy]
        entrants.append(Entrant(policy.name == baseline, policy.checkpoint, (key.problem, key.budget)))
    return pair_lanes(entrants)


def _repeatable_baseline(sweep: Sweep, policies: list[Policy], apart: Collection[str]) -> int | None:
    """The baseline, unless it is a family of checkpoints or its rollouts will be copied."""
    baselines = [index for index, policy in enumerate(policies) if policy.name == sweep.baseline]
    return baselines[0] if len(baselines) == 1 and sweep.baseline not in apart else None


def _casts(policies: list[Policy], apart: Collection[str], everywhere: int | None) -> list[list[int]]:
    """The policies that go through the seeds together, with few checkpoints among them.

    The checkpoints that verdicts are about, the last of each training run, come first, and every side is among
    each group of them. `everywhere` is a baseline that will be repeated in every group anyway.
    """
    last = {policy.lineage: index for index, policy in enumerate(policies)}
    headlines: dict[str, list[int]] = {}
    earlier: dict[str, list[int]] = {}
    copied = []
    for index, policy in enumerate(policies):
        if policy.name in apart:
            copied.append([index])
        elif last[policy.lineage] == index:
            headlines.setdefault(policy.name, []).append(index)
        else:
            earlier.setdefault(policy.name, []).append(index)
    rows = [[index for index in row if index is not None] for row in zip_longest(*earlier.values())]
    return _dealt(list(headlines.values()), policies, everywhere) + rows + copied


def _dealt(families: list[list[int]], policies: list[Policy], everywhere: int | None) -> list[list[int]]:
    """Deal the families' members into as many groups as the smallest side has."""
    sides = [family for family in families if family != [everywhere] and not policies[family[0]].is_yardstick]
    count = min(map(len, sides or families), default=0)
    return [[index for family in families for index in family[group::count]] for group in range(count)]


def _all_timed(budgets: list[Budget | None]) -> bool:
    return all(budget and budget.seconds for budget in budgets)


def _packed(blocks: list[int], cast: list[Policy]) -> list[list[int]]:
    """Stages of consecutive blocks. Each lane loads its own checkpoint, so a block with any has a stage to itself."""
    room = 0 if any(policy.checkpoint for policy in cast) else _STAGE_LANES
    stages: list[list[int]] = []
    for size in blocks:
        if not stages or sum(stages[-1]) + size > room:
            stages.append([])
        stages[-1].append(size)
    return stages


def _blocks(cast: list[int], baseline: int | None, seconds: float | None) -> Iterator[list[int]]:
    """Blocks of about a minute at most. Each has its own rollout of `baseline`, if that is given."""
    size = max(2, min(LIVE_LANES, int(_BLOCK_SECONDS / seconds))) if seconds else LIVE_LANES
    own = [] if baseline is None else [baseline]
    others = [index for index in cast if index != baseline]
    for start in range(0, len(others) or 1, size - len(own)):
        yield own + others[start : start + size - len(own)]


def _rollout_seconds(budget: Budget | None, steps: int | None) -> float | None:
    if budget is None or budget.seconds is None:
        return None
    return (steps and budget.seconds * steps) if budget.per_step else budget.seconds


def _deadline(sweep: Sweep, problem: Problem, budget: Budget | None) -> float:
    if not sweep.deadline:
        seconds = _rollout_seconds(budget, problem.max_steps)
        return 2 * seconds + 1 if seconds else DEFAULT_DEADLINE
    deadline = parse_seconds(sweep.deadline)
    if budget and budget.seconds and budget.seconds > deadline:
        raise BadInput(f'the budget "{budget.text}" is longer than the deadline "{sweep.deadline}".')
    return deadline
