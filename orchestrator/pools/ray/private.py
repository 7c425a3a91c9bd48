"""The one way that pairsweep starts a Ray of its own: on loopback, silent, and gone afterwards."""

import logging
import os
import secrets
import site
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pairsweep.orchestrator.errors import Stopped
from pairsweep.orchestrator.pools.ray.releases import require_tested_ray
from pairsweep.orchestrator.pools.ray.signals import shielding_ray
from pairsweep.workers.system.patches import patch
from pairsweep.workers.system.processes import python_module

# Ray puts its sockets below this folder, and a socket's path is limited.
_LONGEST_TEMP_PATH = 39
OBJECT_STORE_BYTES = 200 * 2**20


def private_settings(folder: Path) -> dict[str, str]:
    """The environment under which a Ray contacts nothing but loopback. It must be set before `import ray`."""
    # Ray asks the clouds' metadata addresses where it runs, unless it finds this file in HOME.
    (folder / "ray_bootstrap_config.yaml").write_text("{}\n")
    return {
        "HOME": str(folder),
        "PYTHONUSERBASE": site.getuserbase(),
        "RAY_TMPDIR": str(folder),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "off",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
        # Ray 2.55 would hide the GPUs from actors, and warn that later releases do not.
        "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0",
        # Ray's process titles would otherwise overwrite the environment that the janitor knows them by.
        "SPT_NOENV": "1",
        "RAY_worker_niceness": "0",
        # Slots enforce memory limits themselves, on the rollout that is to blame.
        "RAY_memory_monitor_refresh_ms": "0",
        # A keeper must outlive its slot, to clean up after it.
        "RAY_kill_child_processes_on_worker_exit": "0",
        "RAY_enable_metrics_collection": "0",
        "RAY_task_events_report_interval_ms": "0",
    }


@contextmanager
def private_folder() -> Iterator[Path]:
    """A short-named folder. It is removed, with every Ray process that uses it, however this process ends."""
    short = len(os.fsencode(tempfile.gettempdir())) + len("/ps-12345678") <= _LONGEST_TEMP_PATH
    folder = tempfile.mkdtemp(prefix="ps-", dir=None if short else "/tmp")
    with subprocess.Popen(
        [*python_module("pairsweep.orchestrator.pools.ray.janitor"), folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ):
        yield Path(folder)


def _leave_out_services() -> None:
    """A private Ray has no use for these three processes, which take a third of its start-up and memory.

    `ray.init` has no options for them. Nor has it for a quick end, and nothing of this Ray needs saving.
    """
    from ray._private.node import Node

    kill = Node.kill_all_processes
    replacements = dict.fromkeys(("start_api_server", "start_monitor", "start_log_monitor"), lambda *_, **__: None)
    replacements["kill_all_processes"] = lambda node, **_: kill(node, check_alive=False, allow_graceful=False)
    for name, method in replacements.items():
        patch(Node, name, method)


def _notice_raylet_sooner() -> None:
    """Ask often whether the raylet is up. Ray asks once a second, which would be a third of a small run's time."""
    from ray._private.node import Node

    start = Node.start_ray_processes

    def start_and_wait(node: Node) -> None:
        start(node)
        # After this, Ray's own wait takes over, and reports a failure.
        until = time.monotonic() + 5
        while not node.get_gcs_client().get_all_node_info() and time.monotonic() < until:
            time.sleep(0.01)

    patch(Node, "start_ray_processes", start_and_wait)


@contextmanager
def private_ray(cpus: int, *, lean: bool = True) -> Iterator[None]:
    """Without `lean`, Ray has all its usual services, as the benchmarks' peers should."""
    if "ray" in sys.modules:
        raise Stopped("Ray was imported before pairsweep could confine it to this machine.")
    require_tested_ray()
    with private_folder() as folder:
        home = os.environ.get("HOME", str(Path.home()))
        os.environ.update(private_settings(folder))
        import ray

        # Ray reads this once, as it is imported. Were it renamed, Ray would listen on every interface.
        if getattr(ray._private.ray_constants, "ENABLE_RAY_CLUSTER", True):
            raise Stopped(f"Ray {ray.__version__} cannot be confined to this machine. Give --no-ray.")
        if lean:
            _leave_out_services()
            _notice_raylet_sooner()
        try:
            try:
                with shielding_ray():
                    ray.init(
                        address="local",
                        num_cpus=cpus,
                        num_gpus=0,
                        resources={"TPU": 0},
                        object_store_memory=OBJECT_STORE_BYTES,
                        include_dashboard=False,
                        log_to_driver=False,
                        logging_level=logging.ERROR,
                        _temp_dir=str(folder),
                    )
            finally:
                os.environ["HOME"] = home
            yield
        finally:
            ray.shutdown()
