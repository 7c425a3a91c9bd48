import signal
import subprocess

import pytest
from project import Project
from typer.testing import CliRunner

from pairsweep.orchestrator.cli import app
from pairsweep.orchestrator.errors import PairsweepError

# Each solver logs its calls where no fingerprint looks, and scores by the two values of its input.
SOLVER = 'read n m; echo "{name} $n" >> "$CALLS"; echo "Score = $(({score}))" >&2; echo "answer $n"'
SWEEP = """
    baseline = "old"
    seeds = 12
    ray = false

    [problem]
    input = "in/{seed:04}.txt"

    [policies.old]
    command = "sh old.sh"

    [policies.new]
    command = "sh new.sh"
"""


class Desk(Project):
    """Commands run in this process, which spares each its imports. Policies run in real hosts."""

    def cli(self, *args):
        result = CliRunner().invoke(app, list(map(str, args)), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result

    def go(self, *args):
        return self.json("run", "-j1", *args)

    def refusal(self, *args):
        with pytest.raises(PairsweepError) as refused:
            self.cli(*args)
        assert refused.value.exit_status == 2
        return str(refused.value)

    def solver(self, score, name="new"):
        self.write({f"{name}.sh": SOLVER.format(name=name, score=score)})

    def calls(self):
        """How often each solver was started since this was last asked."""
        log = self.path.parent / "calls"
        names = [line.split()[0] for line in log.read_text().splitlines()]
        log.write_text("")
        return {name: names.count(name) for name in set(names)}

    def edit(self, name, old, new):
        text = (self.path / name).read_text()
        assert old in text
        (self.path / name).write_text(text.replace(old, new))

    def git(self, *args):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
        done = subprocess.run(["git", *identity, *args], cwd=self.path, check=True, capture_output=True, text=True)
        return done.stdout.strip()

    def commit(self):
        self.git("init", "-q")
        self.git("add", "-A")
        self.git("commit", "-qm", "A version")
        return self.git("rev-parse", "HEAD")


@pytest.fixture
def empty_desk(tmp_path, monkeypatch):
    made = Desk(tmp_path / "p")
    monkeypatch.chdir(made.path)
    monkeypatch.setenv("CALLS", str(tmp_path / "calls"))
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)}
    yield made
    for number, handler in handlers.items():
        signal.signal(number, handler)
    made.end_processes()


@pytest.fixture
def desk(empty_desk):
    """Two solvers, and 40 inputs whose first line has N = seed + 1 and M = seed % 2."""
    inputs = {f"in/{seed:04}.txt": f"{seed + 1} {seed % 2}\nrest\n" for seed in range(40)}
    empty_desk.write(inputs | {"sweep.toml": SWEEP})
    empty_desk.solver("100 + n", "old")
    empty_desk.solver("110 + n + m")
    return empty_desk
