"""`submit` and `fetch` through Ray's own commands and a real sshd, to a head that is started by hand."""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from cluster.gated import gated_sweep, mirrored_rows, open_gate, scores_are_whole
from cluster.sandbox import sandboxed
from project import Project, wait_for

from pairsweep.orchestrator.pools.ray.private import private_settings

_START = r"""
set -e
mkdir /run/sshd
printf 'root:x:0:0::%s:/bin/bash\nsshd:x:990:65534::/run/sshd:/usr/sbin/nologin\n' "$HOME" > /run/passwd
echo 'root:*:19000::::::' > /run/shadow
mount --bind /run/passwd /etc/passwd
mount --bind /run/shadow /etc/shadow
ssh-keygen -q -t ed25519 -N '' -f /run/hostkey
ssh-keygen -q -t ed25519 -N '' -f /run/key
"$(command -v sshd)" -f /dev/null -h /run/hostkey -o ListenAddress=127.0.0.1 -o AuthorizedKeysFile=/run/key.pub \
    -o StrictModes=no -o PidFile=none
ray start --head --num-cpus=1 --num-gpus=0 --resources='{"TPU": 0}' --object-store-memory=100000000 \
    --include-dashboard=false --disable-usage-stats
"""
_CLUSTER = """
cluster_name: trial
auth_mode: token
provider: {type: local, head_ip: 127.0.0.1, worker_ips: []}
auth: {ssh_user: root, ssh_private_key: /run/key}
"""


def start_head(head, laptop):
    """Give the `head` project a Ray and an sshd, and the laptop what `ray up` would have left it."""
    path = f"{Path(sys.executable).parent}:{head.env['PATH']}"
    variables = private_settings(head.path) | {"RAY_TMPDIR": tempfile.mkdtemp(dir="/run"), "PATH": path}
    head.write({".ray/auth_token": variables.pop("RAY_AUTH_TOKEN")})
    variables["PAIRSWEEP_TEST_PROJECT"] = str(head.path)
    exports = "".join(f"export {name}='{value}'\n" for name, value in variables.items())
    head.write({".bashrc": exports})
    subprocess.run(["sh", "-c", _START], env=head.env | variables, check=True)

    state = {"tags": {"ray-node-type": "head", "ray-node-status": "up-to-date"}, "state": "running"}
    home = Project(Path(tempfile.mkdtemp(dir="/run")))
    home.write({"ray/cluster-trial.state": json.dumps({"127.0.0.1": state})})
    laptop.env |= {"HOME": str(home.path), "RAY_TMPDIR": str(home.path), "RAY_USAGE_STATS_ENABLED": "0", "PATH": path}
    laptop.write({"cluster.yaml": _CLUSTER})


@sandboxed(["sshd", "ssh", "rsync"])
def test_a_submitted_sweep_outlives_its_head(project, tmp_path):
    head = Project(tmp_path / "head")
    start_head(head, project)
    gate = tmp_path / "gate"
    url = (tmp_path / "store").as_uri()
    project.write(gated_sweep(gate) | {"lines.txt": "a\nb\n"})
    open_gate(gate, 10)
    with open(project.path / "lines.txt", "rb", buffering=0) as lines:
        project.cli("submit", "--workers", 1, "--mirror", url, stdin=lines)
        wait_for(lambda: mirrored_rows(url), pause=0.5)
        assert "driver.log" in project.cli("fetch", "runs/project-1", stdin=lines).stdout
        assert lines.read() == b"a\nb\n"

    fetched = len(project.rows("runs/project-1"))
    open_gate(gate, 25)
    wait_for(lambda: mirrored_rows(url) > 20, pause=0.5)
    head.end_processes()
    shutil.rmtree(head.path)
    assert "Trying the mirror" in project.cli("fetch", "runs/project-1").stderr
    assert len(project.rows("runs/project-1")) > 20 >= fetched

    open_gate(gate, 40)
    assert project.json("resume", url, "--no-ray")["complete"]
    assert scores_are_whole(project.rows("runs/project-1")) and mirrored_rows(url) == 80
    assert (project.path / "pairsweep.ledger.jsonl").read_text().count('"event":"look"') == 1
