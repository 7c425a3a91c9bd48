"""A laptop run is not exposed. `.ci/install` runs this against plain installs too."""

import re
import shutil
import subprocess
import sys

import pytest


@pytest.mark.guard
@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_a_default_run_stays_on_loopback(project):
    project.write({"policy.py": "other = run = lambda seed: seed"})
    # With no other network to reach, a regression is seen without anything leaving the machine.
    alone = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    if subprocess.run([*alone, "true"], capture_output=True).returncode:
        pytest.skip("needs network namespaces")
    trace = ["strace", "-f", "--seccomp-bpf", "-e", "trace=connect,bind,sendto,sendmsg,sendmmsg", "-o", "trace"]
    run = [sys.executable, "-m", "pairsweep", "compare", "policy.py:run", "policy.py:other", "-n", "5"]
    done = subprocess.run([*alone, *trace, *run], cwd=project.path, env=project.env, capture_output=True, text=True)
    assert done.returncode == 0 and "private Ray" in done.stderr.splitlines()[0]
    assert "Warning" not in done.stderr
    addresses = re.findall(r'(?:inet_addr\(|AF_INET6, )"([^"]+)"', (project.path / "trace").read_text())
    assert addresses and set(addresses) <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
