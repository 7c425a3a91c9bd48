"""A sweep that gets as far as a test lets it."""

from pairsweep.orchestrator.store.mirror.remote import Remote

SEEDS = 40


def gated_sweep(gate, seeds=SEEDS, keys=""):
    """The files of a sweep whose seed N waits for `open_gate(gate, N + 1)`."""
    sweep = f"""
        baseline = "a"
        seeds = {seeds}
        {keys}
        [policies.a]
        rollout = "policy.py:a"
        [policies.b]
        rollout = "policy.py:b"
    """
    policy = f"""
        import os, time
        def a(seed):
            while not os.path.exists({str(gate)!r} + f"/{{seed}}"):
                time.sleep(0.02)
            time.sleep(0.01)
            return seed
        def b(seed):
            return a(seed) + seed % 3
    """
    return {"sweep.toml": sweep, "policy.py": policy}


def open_gate(gate, seeds):
    gate.mkdir(exist_ok=True)
    for seed in range(seeds):
        (gate / str(seed)).touch()


def scores_are_whole(rows, seeds=SEEDS):
    """Whether each rollout has one row, with its right score."""
    expected = [("a", seed, seed) for seed in range(seeds)] + [("b", seed, seed + seed % 3) for seed in range(seeds)]
    return [(row["policy"], row["seed"], row["score"]) for row in rows] == expected


def mirrored_rows(url):
    try:
        index = Remote(url).holdings().index
    except FileNotFoundError:
        return 0
    return index.rows if index else 0
