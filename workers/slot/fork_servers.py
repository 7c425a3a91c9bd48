"""The fork servers that the slots of this process share. A command imports this first, so it imports nothing heavy."""

import os
import resource
import socket
import subprocess
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from pairsweep.workers.system.processes import python_module, randomise_addresses, socket_pair

_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "RAYON_NUM_THREADS",
    "POLARS_MAX_THREADS",
    "TF_NUM_INTRAOP_THREADS",
    "TF_NUM_INTEROP_THREADS",
)
# The driver may hold a slot for every core, each with a socket for every runner.
_OPEN_FILES = 10_000


def host_environment(base: Mapping[str, str], cpus: int) -> dict[str, str]:
    environment = {name: value for name, value in base.items() if not name.startswith("RAY_AUTH_")}
    if search := environment.get("PYTHONPATH"):
        # Hosts work in the sweep's folder, where a relative entry would mean something else.
        environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, search.split(os.pathsep)))
    return environment | dict.fromkeys(_THREAD_VARIABLES, str(cpus)) | {"PYTHONHASHSEED": "0"}


def _allow_open_files() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < _OPEN_FILES:
        with suppress(OSError, ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (min(_OPEN_FILES, hard) if hard > 0 else _OPEN_FILES, hard))


class _ForkServer:
    def __init__(self, environment: dict[str, str], traced: bool, apart: bool) -> None:
        streams: int | None = subprocess.DEVNULL
        if traced:
            streams = None
            environment = environment | {"PYTHONUNBUFFERED": "1"}
        self.line, theirs = socket_pair()
        # Hosts all get one memory layout, since a lucky one would speed up its policy for the whole run.
        randomise_addresses(False, upwards=apart)
        try:
            self.process = subprocess.Popen(
                [*python_module("pairsweep.workers.host.fork_server"), str(theirs.fileno())],
                env=environment,
                stdin=streams,
                stdout=streams,
                stderr=streams,
                pass_fds=(theirs.fileno(),),
                start_new_session=True,
            )
        finally:
            randomise_addresses(True)
            theirs.close()

    def close(self) -> None:
        # Closing is not enough, since a fork of this process may hold the line too.
        with self.line, suppress(OSError):
            self.line.shutdown(socket.SHUT_RDWR)
        self.process.wait()


class ForkServers:
    """One server for each environment, since libraries read theirs as they load. They last while anyone holds them."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._servers: dict[object, _ForkServer] = {}
        self._holders = 0

    def hold(self) -> None:
        _allow_open_files()
        with self._lock:
            self._holders += 1

    def release(self) -> None:
        with self._lock:
            self._holders -= 1
            while self._servers and not self._holders:
                self._servers.popitem()[1].close()

    @contextmanager
    def started_early(self) -> Iterator[None]:
        """Start the server that most sweeps need, so that it loads while this process does."""
        self.hold()
        try:
            with self._lock:
                self._server(host_environment(os.environ, cpus=1), traced=False)
            yield
        finally:
            self.release()

    def fork_keeper(
        self, environment: dict[str, str], descriptors: Sequence[int], *, traced: bool, apart: bool
    ) -> None:
        """Have a keeper made, with copies of these descriptors. If the server is being killed, they close.

        A host that is `apart` has its libraries at other addresses than the policies' hosts, but the same in every run.
        """
        with self._lock:
            server = self._server(environment, traced, apart)
            with suppress(BrokenPipeError, ConnectionResetError):
                socket.send_fds(server.line, [b"."], descriptors)

    def _server(self, environment: dict[str, str], traced: bool, apart: bool = False) -> _ForkServer:
        key = frozenset(environment.items()), traced, apart
        if key in self._servers and self._servers[key].process.poll() is not None:
            self._servers.pop(key).close()
        if key not in self._servers:
            self._servers[key] = _ForkServer(environment, traced, apart)
        return self._servers[key]


FORK_SERVERS = ForkServers()
