"""A head with Ray's real autoscaler, for a sandbox, whose end is the only thing that ends it."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from pairsweep.orchestrator.pools.ray.private import private_settings

ADDRESS = "127.0.0.1:6379"
_FAKE_HEAD = "f" * 51 + "0" * 5


def fake_cluster(most, cpus=1):
    """The configuration of at most so many workers, which the autoscaler starts as raylets on this machine."""
    worker = {"CPU": cpus, "TPU": 0, "object_store_memory": 80 * 2**20}
    return {
        "cluster_name": "fake",
        "max_workers": most,
        "idle_timeout_minutes": 0.1,
        "upscaling_speed": 16,
        "provider": {
            # Ray's wheel lacks the file of defaults that the type "fake_multinode" needs.
            "type": "external",
            "module": "ray.autoscaler._private.fake_multi_node.node_provider.FakeMultiNodeProvider",
            "use_node_id_as_ip": True,
            "disable_node_updaters": True,
            "disable_launch_config_check": True,
            "launch_multiple": True,
            "head_node_id": _FAKE_HEAD,
        },
        "auth": {},
        "head_node_type": "ray.head.default",
        "available_node_types": {
            "ray.head.default": {"resources": {"CPU": 0}, "node_config": {}, "max_workers": 0},
            "worker": {"resources": worker, "node_config": {}, "min_workers": 0, "max_workers": most},
        },
        "head_start_ray_commands": [],
        "worker_start_ray_commands": [],
        "initialization_commands": [],
        "setup_commands": [],
        "head_setup_commands": [],
        "worker_setup_commands": [],
        "file_mounts": {},
        "cluster_synced_files": [],
    }


def start_head(project, configuration, version=2, **variables):
    """Start a head on loopback, and let the project's commands join it. Returns the folder of its logs."""
    folder = Path(tempfile.mkdtemp(prefix="ps-", dir="/run"))
    settings = private_settings(folder)
    file = folder / "cluster.json"
    file.write_text(json.dumps(configuration))
    head = {name: value for name, value in project.env.items() if not name.startswith("PAIRSWEEP")}
    head |= settings | {"AUTOSCALER_UPDATE_INTERVAL_S": "1", "RAY_enable_autoscaler_v2": str(version - 1)}
    if configuration["provider"]["type"] == "external":
        head["RAY_FAKE_CLUSTER"] = "1"
        if version == 2:
            head |= {"RAY_CLOUD_INSTANCE_ID": _FAKE_HEAD, "RAY_OVERRIDE_NODE_ID_FOR_TESTING": _FAKE_HEAD}
    start = [sys.executable, "-P", "-m", "ray.scripts.scripts", "start", "--head", "--port=6379"]
    shape = ["--num-cpus=0", "--num-gpus=0", '--resources={"TPU": 0}', f"--object-store-memory={80 * 2**20}"]
    quiet = ["--include-dashboard=false", "--disable-usage-stats"]
    subprocess.run([*start, *shape, *quiet, f"--autoscaling-config={file}"], env=head | variables, check=True)
    project.env |= {name: value for name, value in settings.items() if name.startswith("RAY_")}
    return folder / "ray/session_latest/logs"
