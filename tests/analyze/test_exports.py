"""What `export` writes gives the run's own verdict."""

import pytest

from pairsweep.orchestrator.cli.export import export

POLICIES = """
    import random

    def plain(seed, gain=0):
        if gain and seed == 4:
            raise ValueError("two\\nlines")
        return 2**60 + seed * 1000 - gain * (seed % 3)

    def noisy(seed):
        return random.SystemRandom().random()

    def trained(checkpoint):
        skill = float(open(checkpoint).read())
        return lambda seed: seed % 5 + skill
"""
SWEEPS = {
    "rules, failures and large integers": """
        objective = "min"
        baseline = "old"
        seeds = [9, 4, 1, 7, 2, 3, 8, 5]
        margin = 0.5
        [policies."=1+1"]
        rollout = "p.py:plain"
        params = { gain = 1 }
        [policies.old]
        rollout = "p.py:plain"
    """,
    "a baseline in every block": """
        baseline = "old"
        seeds = 6
        budgets = ["40s", "50s"]
        [policies]
        old = { rollout = "p.py:noisy" }
        a = { rollout = "p.py:noisy" }
        b = { rollout = "p.py:noisy" }
    """,
    "training runs and checkpoints": """
        baseline = "old"
        seeds = 6
        [policies]
        old = { rollout = "p.py:noisy" }
        ppo = { rollout = "p.py:trained", checkpoints = "step{step}/run{run}.txt" }
    """,
}


@pytest.mark.parametrize("sweep", SWEEPS.values(), ids=SWEEPS)
def test_an_export_gives_the_verdict_of_its_run(project, folder, sweep):
    checkpoints = {f"step{step}/run{run}.txt": str(run + 100 / step) for step in (9, 10) for run in (1, 2)}
    project.write({"p.py": POLICIES, "sweep.toml": sweep, **checkpoints})
    expected = project.run()["comparisons"]
    for result in expected:
        for case in result["worst_seeds"]:
            case["replay"] = None

    for file in (project.path / "a.csv", project.path / "a.parquet"):
        export([project.path / "run", file])
        assert folder.report(file)["comparisons"] == expected
    assert folder.report(project.path / "run")["comparisons"] == expected


def test_part_of_an_export_has_no_verdict_and_one_without_its_rules_is_asked_about(folder):
    rows = [f"{name},{i},tuning,ok,{i * lane},{lane},{i}," for i in range(9) for lane, name in enumerate("ab")]
    header = "policy,seed,seed_set,status,score,lane,position,pairsweep"
    assert "--objective" in folder.refusal(folder.write("a.csv", "\n".join([header, *rows])))
    assert folder.comparison("a.csv", "--objective", "max")["verdict"] == "better"
    rows[0] += '"{""baseline"": ""a"", ""rules"": {}, ""planned"": 20}"'
    assert folder.comparison(folder.write("a.csv", "\n".join([header, *rows])))["verdict"] == "withheld"
