"""Running a test in namespaces of its own: no network but loopback, and no process that outlives it."""

import functools
import os
import shutil
import subprocess
import sys
from importlib.util import find_spec

import pytest
from project import REPOSITORY

_INSIDE = "PAIRSWEEP_TEST_SANDBOX"
_UNSHARE = ["unshare", "--net", "--uts", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
# The shell stays, as the first process, to reap orphans. getaddrinfo finds nothing on a machine with only 127.0.0.1.
_SET_UP = 'ip link set lo up && ip addr add 127.0.0.2/8 dev lo && mount -t tmpfs none /run && "$@"; exit $?'


def sandboxed(programs=(), modules=()):
    """Make a slow test run itself again in a sandbox. It is skipped without root, or without what it needs."""

    def decorate(test):
        @functools.wraps(test)
        def run(*args, **fixtures):
            if os.environ.get(_INSIDE):
                return test(*args, **fixtures)
            missing = [name for name in ("unshare", "ip", *programs) if not shutil.which(name)]
            missing += [name for name in modules if not find_spec(name)]
            if missing or subprocess.run([*_UNSHARE, "true"]).returncode:
                pytest.skip(f"needs {', '.join(missing) or 'root'}")
            name = os.environ["PYTEST_CURRENT_TEST"].rpartition(" ")[0]
            again = [sys.executable, "-m", "pytest", "-q", "-m", "slow", "-p", "no:cacheprovider", name]
            done = subprocess.run([*_UNSHARE, "sh", "-c", _SET_UP, "sh", *again], cwd=REPOSITORY, env=_environment())
            assert done.returncode == 0, "it failed in its sandbox, as shown below"

        return pytest.mark.slow(pytest.mark.timeout(900)(run))

    return decorate


def _environment():
    """This one, without anything that leads to a real cluster or account."""
    real = ("AWS_", "RAY_", "SLURM_", "SBATCH_", "PYTEST_")
    variables = {name: value for name, value in os.environ.items() if not name.startswith(real)}
    variables = {name: value for name, value in variables.items() if not name.lower().endswith("_proxy")}
    return variables | {
        _INSIDE: "1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ENDPOINT_URL": "http://127.0.0.1:5000",
        "AWS_DEFAULT_REGION": "us-west-2",
        "AWS_ACCESS_KEY_ID": "made-up",
        "AWS_SECRET_ACCESS_KEY": "made-up",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }
