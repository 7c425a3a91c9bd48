import json

import pytest


def _toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {_toml(item)}" for key, item in value.items()) + "}"
    return json.dumps(value)


class Sweeps:
    def __init__(self, project):
        self.project = project

    def write(self, problem, policies, **top):
        """A policy given as text is an agent. The first is the baseline."""
        tables = {name: {"agent": policy} if isinstance(policy, str) else policy for name, policy in policies.items()}
        keys = {"baseline": next(iter(tables)), "seeds": 6, "policies": tables, **top}
        if problem:
            keys["problems" if all(isinstance(value, dict) for value in problem.values()) else "problem"] = problem
        self.project.write({"sweep.toml": "\n".join(f"{key} = {_toml(value)}" for key, value in keys.items())})

    def run(self, problem, policies, **top):
        """Each policy's rows, by seed."""
        self.write(problem, policies, **top)
        self.project.run("--workers", "1")
        rows = self.project.rows()
        return {name: [row for row in rows if row["policy"] == name] for name in policies}

    def fail(self, problem, policies, status=2, **top):
        self.write(problem, policies, **top)
        return self.project.cli("run", "--no-ray", "--workers", "1", status=status).stderr


@pytest.fixture
def sweeps(project):
    return Sweeps(project)
