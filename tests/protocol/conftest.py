import pytest

POLICY = """
    import random

    def run(seed, gain={gain}):
        return random.Random(seed).gauss(0, 10) + random.Random(f"{{seed}} {{gain}}").gauss(gain, 1)
"""
SWEEP = """
    baseline = "old"
    ray = false

    [seeds]
    tuning = { start = 0, count = 40 }
    holdout = { start = 1000, count = 60 }

    [policies.old]
    rollout = "old.py:run"

    [policies.new]
    rollout = "new.py:run"
"""


@pytest.fixture
def study(project):
    """A candidate that gains 2, with tuning and holdout seeds."""
    project.write({"old.py": POLICY.format(gain=0), "new.py": POLICY.format(gain=2), "sweep.toml": SWEEP})

    def edit(name, old, new):
        text = (project.path / name).read_text()
        assert old in text
        (project.path / name).write_text(text.replace(old, new))

    project.edit = edit
    project.go = lambda *args: project.json(*args, "--no-ray", "-j1")
    project.ledger = project.path / "pairsweep.ledger.jsonl"
    return project
