import json

import pytest

import pairsweep
from pairsweep.orchestrator.errors import PairsweepError


def _toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {_toml(item)}" for key, item in value.items()) + "}"
    return json.dumps(value)


class Sweeps:
    """The driver runs in this process, which saves starting one for each sweep. Slots and hosts are real."""

    def __init__(self, project):
        self.project = project

    def write(self, problem, policies, **top):
        """A policy given as text is an agent. The first is the baseline."""
        tables = {name: {"agent": policy} if isinstance(policy, str) else policy for name, policy in policies.items()}
        keys = {"baseline": next(iter(tables)), "seeds": 6, "policies": tables, **top}
        if problem:
            keys["problems" if all(isinstance(value, dict) for value in problem.values()) else "problem"] = problem
        self.project.write({"sweep.toml": "\n".join(f"{key} = {_toml(value)}" for key, value in keys.items())})

    def start(self):
        path = self.project.path
        return pairsweep.run(path / "sweep.toml", out=path / "run", ray=False, workers=1, quiet=True)

    def run(self, problem, policies, **top):
        """Each policy's rows, by seed."""
        self.write(problem, policies, **top)
        self.start()
        rows = self.project.rows()
        return {name: [row for row in rows if row["policy"] == name] for name in policies}

    def fail(self, problem, policies, status=2, **top):
        self.write(problem, policies, **top)
        with pytest.raises(PairsweepError) as caught:
            pairsweep.run(self.project.path / "sweep.toml", ray=False, workers=1, quiet=True)
        assert caught.value.exit_status == status
        return str(caught.value)


@pytest.fixture
def sweeps(project, monkeypatch):
    monkeypatch.chdir(project.path)
    for name, value in project.env.items():
        monkeypatch.setenv(name, value)
    return Sweeps(project)
