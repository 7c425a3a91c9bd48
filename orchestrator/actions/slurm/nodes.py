"""A Ray cluster across the nodes of a Slurm job. Its head takes no CPU, and shares its node with slots.

Run as a module, this joins one node to the cluster until its stdin ends.
"""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from pairsweep.orchestrator.errors import Stopped
from pairsweep.orchestrator.pools.ray.private import OBJECT_STORE_BYTES, private_folder, private_settings
from pairsweep.orchestrator.pools.slurm import call
from pairsweep.workers.system.machine import usable_cores
from pairsweep.workers.system.processes import python_module

# Another job may share a node, so no port is fixed.
_ANY_PORTS = ["--min-worker-port=0", "--max-worker-port=0", "--dashboard-agent-listen-port=0"]
# Only a head asks the clouds' metadata addresses, and policies need the user's own home. Each node has its own folder.
_HEADS_ONLY = ("HOME", "PYTHONUSERBASE", "RAY_TMPDIR")


@dataclass(frozen=True)
class JobNodes:
    address: str
    # What a driver needs in its environment to join.
    variables: dict[str, str]
    step: subprocess.Popen[bytes]

    def ended(self) -> bool:
        return self.step.poll() is not None


def allocated_cores() -> int:
    """The cores that the job has on this node. Not every site confines a job to them."""
    return min(usable_cores(), int(os.environ["SLURM_CPUS_ON_NODE"]))


@contextmanager
def ray_across_job() -> Iterator[JobNodes]:
    host = _address_towards(_another_node())
    with socket.create_server((host, 0)) as free, socket.create_server((host, 0)) as another:
        port = free.getsockname()[1]
        client_port = another.getsockname()[1]
    with private_folder() as folder:
        settings = private_settings(folder)
        # These nodes must reach each other. The random token keeps everyone else out.
        settings["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "1"
        head = ["--head", f"--port={port}", "--include-dashboard=false", f"--ray-client-server-port={client_port}"]
        _start_ray(head, host, 0, folder, settings)
        shared = {name: value for name, value in settings.items() if name not in _HEADS_ONLY}
        count = os.environ["SLURM_JOB_NUM_NODES"]
        # One task on each node, with all that the job has there. The others go on if one is lost.
        each_node = [f"--nodes={count}", f"--ntasks={count}", "--ntasks-per-node=1", "--whole", "--overlap"]
        options = ["--cpu-bind=none", "--no-kill", "--kill-on-bad-exit=0", "--wait=0", "--export=ALL", "--mpi=none"]
        # Either would narrow the step to one slot's CPUs.
        narrowing = ("SLURM_CPUS_PER_TASK", "SRUN_CPUS_PER_TASK", "SLURM_TRES_PER_TASK")
        variables = {name: value for name, value in os.environ.items() if name not in narrowing}
        join = ["srun", *each_node, *options, *python_module(__name__), host, str(port)]
        with subprocess.Popen(join, env=variables | shared, stdin=subprocess.PIPE) as step:
            try:
                yield JobNodes(f"{host}:{port}", shared | {"RAY_TMPDIR": str(folder)}, step)
            finally:
                _end(step)


def _end(step: subprocess.Popen[bytes]) -> None:
    try:
        step.communicate(timeout=10)
    except subprocess.TimeoutExpired:  # a node that does not answer
        step.kill()


def _another_node() -> str:
    """The address by which Slurm knows one of the job's other nodes."""
    names = call("scontrol", "show", "hostnames", os.environ["SLURM_JOB_NODELIST"]).split()
    other = next(name for name in names if name != os.environ["SLURMD_NODENAME"])
    address = re.search(r"\bNodeAddr=(\S+)", call("scontrol", "show", "node", other))
    return address[1] if address else other


def _address_towards(host: str) -> str:
    """This node's address on the network that leads to `host`. Nothing is sent."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        try:
            probe.connect((host, 9))
        except OSError as error:
            raise Stopped(f"this node has no way to {host}, another node of the job: {error.strerror}.") from None
        return probe.getsockname()[0]


def _start_ray(role: list[str], host: str, cpus: int, folder: Path, settings: dict[str, str]) -> None:
    """Start a node of Ray, which ends with its private folder."""
    shape = [f"--num-cpus={cpus}", "--num-gpus=0", f"--resources={json.dumps({'TPU': 0})}"]
    place = [f"--temp-dir={folder}", f"--object-store-memory={OBJECT_STORE_BYTES}"]
    start = [
        *python_module("pairsweep.orchestrator.pools.ray.start"),
        host,
        *role,
        *shape,
        *place,
        *_ANY_PORTS,
        "--disable-usage-stats",
    ]
    log = folder / "start.log"
    with open(log, "wb") as output:
        # With --block, Ray's daemons stay our descendants, which is how some sites find a job's processes.
        ray = subprocess.Popen(
            [*start, "--block"], env=os.environ | settings, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )
    # Ray notes its address there once the node is up.
    while not (folder / "ray_current_cluster").exists():
        if ray.poll() is not None:
            raise Stopped(f"Ray did not start on {socket.gethostname()}:\n{log.read_text(errors='replace')[-2000:]}")
        time.sleep(0.1)


def _join(head: str, port: str) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    try:
        with private_folder() as folder:
            role = [f"--address={head}:{port}"]
            _start_ray(role, _address_towards(head), allocated_cores(), folder, {"RAY_TMPDIR": str(folder)})
            sys.stdin.read()
    except Stopped as error:
        sys.exit(str(error))


if __name__ == "__main__":
    _join(*sys.argv[1:])
