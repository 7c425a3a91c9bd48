import subprocess

import pytest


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
