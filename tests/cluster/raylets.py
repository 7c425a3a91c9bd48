"""A cluster of real raylets on loopback, with a head that has no CPUs. It lives in a process of its own."""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress

import psutil


class Raylets:
    def __init__(self, hidden=None):
        """Nodes cannot see into the folder `hidden`, where this user may make a mount namespace."""
        command = [sys.executable, "-P", __file__]
        unshare = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else [])]
        hide = [*unshare, "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', str(hidden)]
        self.hides = bool(hidden) and sys.platform == "linux" and not subprocess.run([*hide, "true"]).returncode
        self._process = subprocess.Popen(
            hide + command if self.hides else command,
            env={name: value for name, value in os.environ.items() if not name.startswith("RAY_")},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        self.address, self.driver_env, self.temporary = self._answer()
        self.nodes = []

    def add(self, cpus=1, **environment):
        self.nodes.append(Node(*self._ask("add", cpus, environment)))
        return self.nodes[-1]

    def kill(self, node):
        """As a pre-emption would: every process at once."""
        self.nodes.remove(node)
        node.signal(signal.SIGKILL)
        self._ask("forget", node.identity)

    def project(self, path):
        """A user's folder whose commands may join this cluster."""
        from project import Project

        project = Project(path)
        project.env |= self.driver_env
        return project

    def pending(self):
        """The CPUs that each actor asks for, of those which wait for a node."""
        return self._ask("pending")

    def close(self):
        self._process.communicate()

    def _ask(self, *request):
        print(json.dumps(request), file=self._process.stdin, flush=True)
        return self._answer()

    def _answer(self):
        return json.loads(self._process.stdout.readline())


class Node:
    def __init__(self, identity, mark):
        self.identity, self._mark = identity, mark

    def processes(self, title=""):
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("RAYLETS_NODE") == self._mark and title in " ".join(process.cmdline()):
                    found.append(process)
        return found

    def signal(self, number):
        # Twice, for whatever was born meanwhile.
        for _ in range(2):
            for process in self.processes():
                with suppress(psutil.Error):
                    process.send_signal(number)

    def ran(self, row):
        return row["node"].endswith(self.identity[-6:])


def serve():
    from pairsweep.orchestrator.pools.ray.private import private_folder, private_settings

    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)

    def answer(value):
        print(json.dumps(value), file=answers, flush=True)

    with private_folder() as folder:
        settings = private_settings(folder)
        del settings["RAY_kill_child_processes_on_worker_exit"]  # somebody else's cluster has Ray's default
        temporary = folder / "nodes"
        temporary.mkdir()
        os.environ.update(settings, TMPDIR=str(temporary))
        os.chdir(folder)
        from ray.autoscaler.v2.sdk import get_cluster_status
        from ray.cluster_utils import Cluster

        # Small, so that a shipment of a few chunks already has to be spilled.
        shape = {"num_gpus": 0, "resources": {"TPU": 0}, "object_store_memory": 80 * 2**20}
        cluster = Cluster(shutdown_at_exit=False)
        cluster.add_node(num_cpus=0, include_dashboard=False, **shape)
        for_driver = ("RAY_AUTH_TOKEN", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "RAY_TMPDIR", "RAY_USAGE_STATS_ENABLED")
        answer([cluster.address, {name: settings[name] for name in for_driver}, str(temporary)])
        nodes = {}
        for line in sys.stdin:
            verb, *words = json.loads(line)
            if verb == "add":
                before, mark = dict(os.environ), os.urandom(8).hex()
                os.environ.update(words[1], RAYLETS_NODE=mark)
                node = cluster.add_node(num_cpus=words[0], **shape)
                os.environ.clear()
                os.environ.update(before)
                nodes[node.node_id] = node
                answer([node.node_id, mark])
            elif verb == "forget":
                answer(cluster.remove_node(nodes.pop(words[0]), allow_graceful=False))
            else:
                demands = get_cluster_status(cluster.address).resource_demands.ray_task_actor_demand
                groups = [group for demand in demands for group in demand.bundles_by_count]
                answer([group.bundle.get("CPU") for group in groups for _ in range(group.count)])
        # The folder's janitor ends every process of this Ray.


if __name__ == "__main__":
    serve()
