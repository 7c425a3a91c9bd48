"""A lane is compared with the baseline's rollouts that ran beside it."""

import pytest

# The score is how many checkpoints the worker has loaded so far, as if the machine drifted from stage to stage.
POLICY = """
    import os

    def drift(seed):
        return 10 * len(os.listdir("loaded")) + seed % 3

    def load(path):
        open(f"loaded/{os.path.basename(path)}", "w").close()
        return drift

    def old(seed):
        return drift(seed)
"""
SWEEP = """
    baseline = "old"
    seeds = 8
    budgets = ["10s"]
    [policies.old]
    rollout = "p.py:old"
    [policies.new]
    rollout = "p.py:load"
    checkpoints = "{pattern}"
"""


@pytest.mark.parametrize("pattern", ["model_{step}.txt", "model_{run}.txt"])
def test_a_timed_checkpoint_meets_the_baseline_of_its_own_stage(project, pattern):
    project.write({f"model_{number}.txt": str(number) for number in (1, 2, 3)})
    project.write({"p.py": POLICY, "sweep.toml": SWEEP.format(pattern=pattern), "loaded/.keep": ""})
    project.run("-j1")
    rows = project.rows()
    by_lane = {(row["lane"], row["seed"]): row["score"] for row in rows}
    last = [row for row in rows if row["checkpoint"] and ("{run}" in pattern or row["checkpoint"] == "model_3.txt")]
    # Each block is the baseline and then the checkpoint.
    beside = sum(row["score"] - by_lane[row["lane"] - 1, row["seed"]] for row in last) / len(last)
    assert len({by_lane[lane, 7] for lane in (0, 2, 4)}) > 1

    assert project.json("report", "run")["comparisons"][0]["mean_diff"] == pytest.approx(beside)
    project.cli("export", "run", "rows.parquet")
    assert project.json("analyze", "rows.parquet")["comparisons"][0]["mean_diff"] == pytest.approx(beside)
