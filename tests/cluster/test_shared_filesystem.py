"""Reading a run that another machine writes. strace makes the system calls fail as they would over NFS."""

import json
import shutil
import subprocess
import sys

import pytest
from cluster.gated import gated_sweep, open_gate


@pytest.mark.guard
@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_a_stale_handle_is_retried_and_no_failed_read_is_called_damage(project, tmp_path):
    project.write(gated_sweep(tmp_path / "gate", seeds=4))
    open_gate(tmp_path / "gate", 4)
    expected = project.run()
    [rows] = project.path.glob("run/rollouts/*.arrow")

    def report(fault):
        strace = [
            "strace",
            "-o",
            tmp_path / "calls",
            "-P",
            rows,
            "-e",
            "trace=pread64",
            "-e",
            f"inject=pread64:{fault}",
        ]
        command = [*strace, sys.executable, "-P", "-m", "pairsweep", "report", "run", "--json"]
        done = subprocess.run(command, cwd=project.path, env=project.env, capture_output=True, text=True)
        assert "(INJECTED)" in (tmp_path / "calls").read_text()
        return done

    assert json.loads(report("error=ESTALE:when=3..5").stdout)["comparisons"] == expected["comparisons"]
    error = report("error=EIO").stderr
    assert "Try again" in error and "damaged" not in error and "Delete" not in error
