import json
import os
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
import yaml
from project import REPOSITORY

pytestmark = pytest.mark.slow


@pytest.fixture
def manifest():
    return yaml.safe_load((REPOSITORY / "kuberay.yaml").read_text())


def test_the_manifests_pods_pass_the_schema_of_kubernetes(manifest):
    validator = pytest.importorskip("kubernetes_validate")
    spec = manifest["spec"]
    for group in (spec["headGroupSpec"], *spec["workerGroupSpecs"]):
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "pod"}, **group["template"]}
        validator.validate(pod, "1.33", strict=True)
        assert all(isinstance(value, str) for value in group["rayStartParams"].values())
        assert {"name": "RAY_AUTH_MODE", "value": "token"} in pod["spec"]["containers"][0]["env"]
    pod["spec"]["containers"][0]["resource"] = {}
    with pytest.raises(validator.ValidationError):
        validator.validate(pod, "1.33", strict=True)


def test_rays_autoscaler_reads_the_manifest_as_meant(manifest):
    manifest["metadata"]["namespace"] = "default"
    # In a process of its own, since a process that has imported Ray cannot start a private one.
    script = (
        "import json, sys\n"
        "from ray.autoscaler._private.kuberay import autoscaling_config as kuberay\n"
        "json.dump(kuberay._derive_autoscaling_config_from_ray_cr(json.load(sys.stdin)), sys.stdout)"
    )
    config = json.loads(subprocess.check_output([sys.executable, "-c", script], input=json.dumps(manifest), text=True))
    types = config["available_node_types"]
    head = types.pop(config["head_node_type"])
    (workers,) = types.values()
    assert head["resources"]["CPU"] == 0
    assert (workers["resources"]["CPU"], workers["min_workers"], workers["max_workers"]) == (8, 0, 16)
    assert config["idle_timeout_minutes"] == 2


def strict(schema):
    """The schema with unknown fields refused, as `kubectl apply --validate=strict` does."""
    if "items" in schema:
        return schema | {"items": strict(schema["items"])}
    if "properties" not in schema:
        return schema
    properties = {name: strict(own) for name, own in schema["properties"].items()}
    return schema | {"properties": properties, "additionalProperties": False}


@pytest.mark.skipif("KUBERAY_CRD" not in os.environ, reason="set KUBERAY_CRD to KubeRay's ray.io_rayclusters.yaml")
def test_the_manifest_passes_the_schema_of_kuberay(manifest):
    definition = yaml.safe_load(Path(os.environ["KUBERAY_CRD"]).read_text())["spec"]
    assert manifest["kind"] == definition["names"]["kind"]
    versions = {f"{definition['group']}/{version['name']}": version for version in definition["versions"]}
    validator = jsonschema.Draft4Validator(strict(versions[manifest["apiVersion"]]["schema"]["openAPIV3Schema"]))
    validator.validate(manifest)
    manifest["spec"]["workerGroupSpecs"][0]["maxReplica"] = 1
    assert not validator.is_valid(manifest)
