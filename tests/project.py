"""A user's folder, driven through the real command line."""

import json
import os
import shutil
import signal
import subprocess
import sys
import textwrap
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pyarrow as pa
import pytest

from pairsweep.workers.system.seccomp import can_trace

REPOSITORY = Path(__file__).parent.parent
_MARK = "PAIRSWEEP_TEST_PROJECT"
needs_tracing = pytest.mark.skipif(not can_trace(), reason="the system refuses to trace")


def wait_for(condition, seconds=120, pause=0.02):
    """The condition's first true value. The limit is only there to end a test that has failed."""
    limit = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < limit, "waited in vain"
        time.sleep(pause)
    return value


def send_signal(processes, number):
    """Any of them may have ended since they were listed."""
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)


class Project:
    def __init__(self, path):
        self.path = path
        path.mkdir(parents=True, exist_ok=True)
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
        self.env |= {_MARK: str(path), "COLUMNS": "80", "SPT_NOENV": "1"}

    def write(self, files):
        for name, text in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_text(textwrap.dedent(text).lstrip("\n"))

    def copy_example(self, name):
        ignore = shutil.ignore_patterns("runs", "__pycache__", ".pairsweep")
        shutil.copytree(REPOSITORY / "examples" / name, self.path, ignore=ignore, dirs_exist_ok=True)

    def spawn(self, *args, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        options = {"cwd": self.path, "env": self.env, "text": True, **pipes, **options}
        return subprocess.Popen([sys.executable, "-P", "-m", "pairsweep", *map(str, args)], **options)

    def cli(self, *args, status=0, **options):
        process = self.spawn(*args, **options)
        stdout, stderr = process.communicate()
        assert process.returncode == status, stdout + stderr
        return subprocess.CompletedProcess(args, status, stdout, stderr)

    def json(self, *args, **options):
        return json.loads(self.cli(*args, "--json", **options).stdout)

    def run(self, *args, out="run"):
        """The JSON report of sweep.toml, without Ray unless `args` ask for it."""
        pool = [] if {"--ray", "--no-ray"} & set(args) else ["--no-ray"]
        return self.json("run", "sweep.toml", "--out", out, *pool, *args)

    def rows(self, run="run", policy=None):
        """Committed rows as dicts, by policy and seed."""
        rows = []
        for file in (self.path / run / "rollouts").glob("*.arrow"):
            rows += pa.ipc.open_file(file.read_bytes()).read_all().to_pylist()
        rows = [row for row in rows if policy in (None, row["policy"])]
        return sorted(rows, key=lambda row: (row["policy"], row["seed"], row["lane"]))

    def user(self):
        """Start a shell that stands for the user. Returns a command that has it run its argument, and waits."""
        ask, done = (self.path.parent / name for name in ("ask", "done"))
        for pipe in (ask, done):
            os.mkfifo(pipe)
        loop = f'while read -r line < {ask}; do eval "$line"; echo > {done}; done'
        subprocess.Popen(["sh", "-c", loop], cwd=self.path, env=self.env, stderr=subprocess.DEVNULL)
        self.write({"../user.sh": f'echo "$1" > {ask}; read -r _ < {done}'})
        return f"sh {self.path.parent}/user.sh"

    def untraceable(self):
        """A set-uid command that does nothing. A worker that meets it plays untraced, as on macOS."""
        program = Path(shutil.copy("/bin/sh", self.path.parent / "privileged"))
        program.chmod(0o4755)
        return f"{program} -c :"

    def processes(self):
        """Every living process that this project's commands started."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get(_MARK) == str(self.path):
                    found.append(process)
        return found

    def end_processes(self):
        send_signal(self.processes(), signal.SIGKILL)
