import os

import pytest
from project import Project

# As the command does. On a busy machine, spinning threads make small matrices many times slower.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# The tests start thousands of processes, each of which would compile the package again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


@pytest.fixture
def project(tmp_path):
    made = Project(tmp_path / "project")
    yield made
    made.end_processes()


@pytest.fixture(params=[["--no-ray"], ["--ray", "local"]], ids=["no-ray", "ray"])
def pool(request):
    """The options that choose each of the two pools."""
    return request.param


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """In CI, a test that guards a promise fails when its tool is missing."""
    report = yield
    if report.skipped and os.environ.get("CI") and item.get_closest_marker("guard"):
        report.outcome = "failed"
        report.longrepr = f"a guard must run in CI, but: {report.longrepr[-1]}"
    return report
