import json

import pytest


@pytest.fixture
def sweep(project):
    """Writes p.py and a sweep whose first policy is the baseline. A policy is a function's name, or a table."""

    def write(source, policies, problem=None, **top):
        tables = {name: {"rollout": f"p.py:{p}"} if isinstance(p, str) else p for name, p in policies.items()}
        keys = {"baseline": next(iter(policies)), **top, "policies": tables} | ({"problem": problem} if problem else {})
        project.write({"p.py": source, "sweep.toml": "\n".join(_lines(keys))})

    return write


@pytest.fixture
def play(project, sweep):
    """Runs such a sweep, and returns each policy's rows by seed."""

    def play(source, policies, workers=1, **top):
        sweep(source, policies, **top)
        project.run("-j", workers)
        rows = {}
        for row in project.rows():
            rows.setdefault(row["policy"], []).append(row)
        return rows

    return play


def _lines(table, prefix=""):
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _lines(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key} = {json.dumps(value)}"
