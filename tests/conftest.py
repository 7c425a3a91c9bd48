import pytest
from project import Project


@pytest.fixture
def project(tmp_path):
    made = Project(tmp_path / "project")
    yield made
    made.end_processes()


@pytest.fixture(params=[["--no-ray"], ["--ray", "local"]], ids=["no-ray", "ray"])
def pool(request):
    """The options that choose each of the two pools."""
    return request.param
