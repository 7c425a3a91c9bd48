import socket
import subprocess
import sys

import pytest
from project import REPOSITORY

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.pools.choose import place

pytestmark = pytest.mark.xdist_group("cluster")

FILES = {
    "sweep.toml": 'baseline = "a"\nseeds = 2\n[policies.a]\nrollout = "a.py:run"\n',
    "a.py": "def run(seed): return 0",
}


def address(ray=None, prefers_ray=True):
    return place(ray, False, None, prefers_ray=prefers_ray, cpus=1).address


def test_a_cluster_is_joined_by_default_only_when_started_on_one(monkeypatch, tmp_path):
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("RAY_TMPDIR", str(tmp_path))
    with pytest.raises(BadInput, match="in no Ray cluster"):
        address("auto")
    (tmp_path / "ray").mkdir()
    (tmp_path / "ray/ray_current_cluster").write_text("127.0.0.1:11")
    assert (address(), address("auto")) == (None, "127.0.0.1:11")
    (tmp_path / "ray_bootstrap_config.yaml").touch()
    assert address() == "127.0.0.1:11"
    monkeypatch.setenv("RAY_ADDRESS", "127.0.0.1:22")
    assert (address(), address("auto"), address("127.0.0.1:33")) == ("127.0.0.1:22", "127.0.0.1:22", "127.0.0.1:33")
    assert address("local") is address(prefers_ray=False) is None


@pytest.mark.parametrize("value", ["", "cluster", "127.0.0.1", "127.0.0.1:99999", ":6379", "ray://127.0.0.1:1"])
def test_a_bad_ray_value_is_refused(value):
    with pytest.raises(BadInput, match="--ray"):
        address(value)


def test_an_unreachable_address_is_refused_before_a_run_exists(project):
    project.write(FILES)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        error = project.cli("run", "--ray", f"127.0.0.1:{closed.getsockname()[1]}", status=2).stderr
    assert "cannot reach a Ray cluster" in error and not (project.path / "runs").exists()


def test_a_run_without_ray_imports_nothing_for_clusters(project):
    project.write(FILES)
    imports = project.cli("run", "--no-ray", env=project.env | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    names = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "pairsweep.orchestrator.actions.run" in names and not names & {"ray", "pairsweep.orchestrator.pools.cluster"}


def test_cluster_yaml_passes_rays_validation_and_overrides_its_unsafe_defaults(tmp_path):
    check = """
import os, yaml
from ray.autoscaler._private.util import prepare_config, validate_config
config = prepare_config(yaml.safe_load(open("cluster.yaml")))
validate_config(config)
types = config["available_node_types"]
assert types["head"]["resources"]["CPU"] == types["worker"]["min_workers"] == 0
assert all(kind["node_config"]["SecurityGroupIds"] for kind in types.values())
assert config["auth_mode"] == "token" and config["provider"]["cache_stopped_nodes"] is False
assert all(map(os.path.exists, config["file_mounts"].values()))
assert "0.0.0.0" not in str(config) and "ray-wheels" not in str(config)
"""
    # In a process of its own, since a private Ray cannot start once Ray has been imported.
    subprocess.run([sys.executable, "-c", check], cwd=REPOSITORY, check=True)


def test_without_ray_a_sweep_runs_in_the_driver_and_asking_for_ray_says_why_not(project):
    project.write(FILES | {"site/sitecustomize.py": "import sys\nsys.modules['ray'] = None"})
    environment = project.env | {"PYTHONPATH": str(project.path / "site")}
    assert "without Ray" in project.cli("run", env=environment).stderr
    assert "Ray is not installed" in project.cli("run", "--ray", "local", env=environment, status=2).stderr


def test_a_release_of_ray_that_was_never_checked_is_not_started(project):
    project.write(FILES | {"site/ray-3.0.0.dist-info/METADATA": "Name: ray\nVersion: 3.0.0"})
    refusal = project.cli("run", env=project.env | {"PYTHONPATH": str(project.path / "site")}, status=2).stderr
    assert "Ray 3.0.0 is installed" in refusal and not (project.path / "runs").exists()
