import signal

import pytest
from project import Project
from typer.testing import CliRunner

from pairsweep.orchestrator.cli import app
from pairsweep.orchestrator.errors import PairsweepError

POLICY = """
    import random

    def run(seed, gain={gain}):
        return random.Random(seed).gauss(0, 10) + random.Random(f"{{seed}} {{gain}}").gauss(gain, 1)
"""
# Each file that a policy names costs a host, so the baseline is reached through the candidate's.
SWEEP = """
    baseline = "old"
    ray = false

    [seeds]
    tuning = { start = 0, count = 40 }
    holdout = { start = 1000, count = 60 }

    [policies.old]
    rollout = "new.py:old.run"

    [policies.new]
    rollout = "new.py:run"
"""


class Study(Project):
    """Commands run in this process, which spares each its imports. Policies run in real hosts."""

    @property
    def ledger(self):
        return self.path / "pairsweep.ledger.jsonl"

    def cli(self, *args):
        result = CliRunner().invoke(app, list(map(str, args)), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result

    def go(self, *args):
        return self.json(*args, "--no-ray", "-j1")

    def refusal(self, *args):
        with pytest.raises(PairsweepError) as refused:
            self.cli(*args)
        assert refused.value.exit_status == 2
        return str(refused.value)

    def edit(self, name, old, new):
        text = (self.path / name).read_text()
        assert old in text
        (self.path / name).write_text(text.replace(old, new))


@pytest.fixture
def study(tmp_path, monkeypatch):
    """A candidate that gains 2, with tuning and holdout seeds."""
    made = Study(tmp_path / "project")
    candidate = POLICY.format(gain=2).replace("import random", "import random, old")
    made.write({"old.py": POLICY.format(gain=0), "new.py": candidate, "sweep.toml": SWEEP})
    monkeypatch.chdir(made.path)
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)}
    yield made
    for number, handler in handlers.items():
        signal.signal(number, handler)
    made.end_processes()
