import itertools
from contextlib import closing

import pytest
from cluster.raylets import Raylets

_numbers = itertools.count()


@pytest.fixture(scope="module")
def users_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("user")


@pytest.fixture(scope="module")
def raylets(users_folder):
    """One cluster for all tests. Each takes the nodes as the last one left them."""
    with closing(Raylets(hidden=users_folder)) as raylets:
        yield raylets


@pytest.fixture
def two_nodes(raylets):
    while len(raylets.nodes) < 2:
        raylets.add()
    return raylets


@pytest.fixture
def user(raylets, users_folder):
    """A project that the nodes cannot read."""
    project = raylets.project(users_folder / str(next(_numbers)) / "project")
    yield project
    project.end_processes()
