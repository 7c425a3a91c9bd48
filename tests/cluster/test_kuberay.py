import pytest
import yaml
from project import REPOSITORY


@pytest.mark.slow
def test_the_manifests_pods_pass_the_schema_of_kubernetes():
    validator = pytest.importorskip("kubernetes_validate")
    spec = yaml.safe_load((REPOSITORY / "kuberay.yaml").read_text())["spec"]
    for group in (spec["headGroupSpec"], *spec["workerGroupSpecs"]):
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "pod"}, **group["template"]}
        validator.validate(pod, "1.33", strict=True)
        assert all(isinstance(value, str) for value in group["rayStartParams"].values())
        assert {"name": "RAY_AUTH_MODE", "value": "token"} in pod["spec"]["containers"][0]["env"]
    pod["spec"]["containers"][0]["resource"] = {}
    with pytest.raises(validator.ValidationError):
        validator.validate(pod, "1.33", strict=True)
