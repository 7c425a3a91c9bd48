import random

from pairsweep.orchestrator.plan import seeds
from pairsweep.orchestrator.sweep.load import parse_sweep


def listed(spans):
    return [seed for first, last in spans for seed in range(first, last + 1)]


def test_spans_agree_with_plain_sets_and_fresh_seeds_are_in_none():
    rng = random.Random(0)
    for _ in range(300):
        left, right = (rng.sample(range(60), rng.randint(1, 40)) for _ in range(2))
        sweep = parse_sweep({"baseline": "a", "seeds": left, "policies": {"a": {"rollout": "a.py:run"}}}, "test")
        own, seen = seeds.spans_of(sweep.seeds["tuning"]), seeds.union((seed, seed) for seed in right)
        assert listed(seeds.shared(own, seen)) == sorted(set(left) & set(right))
        wanted, lowest = rng.randint(1, 15), rng.randrange(60)
        start = seeds.fresh_start(sweep, [seen], wanted, lowest)
        assert start >= lowest and set(range(start, start + wanted)).isdisjoint(left + right)
