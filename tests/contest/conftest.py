import subprocess
from dataclasses import replace

import pytest

from pairsweep.orchestrator.actions.run import PoolChoice, start
from pairsweep.orchestrator.freeze.freeze import Request


@pytest.fixture
def run(project, monkeypatch, capsys):
    """Runs the project's sweep with this process as the driver, which saves starting one. Returns what it said."""

    def run(out="run", folder=".", workers=1, reuse=()):
        capsys.readouterr()
        request = replace(Request.from_file(project.path / folder), reuse=tuple(project.path / name for name in reuse))
        with monkeypatch.context() as patch:
            for name, value in project.env.items():
                patch.setenv(name, value)
            with start(request, PoolChoice(workers, no_ray=True), project.path / out):
                return capsys.readouterr().err

    return run


@pytest.fixture
def git(project):
    """Runs git in the project, which it makes a repository."""

    def run(*args):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
        return subprocess.run(["git", *identity, *args], cwd=project.path, check=True, capture_output=True).stdout

    run("init", "-q")
    return run


@pytest.fixture
def commit(git):
    def everything():
        git("add", "-A")
        git("commit", "-qm", "A version")

    return everything
