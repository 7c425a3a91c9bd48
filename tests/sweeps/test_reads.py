"""What a policy reads is part of what it is. What it writes is not."""

import subprocess

import pytest
from project import Project

from pairsweep.orchestrator.freeze.freeze import Request, freeze
from pairsweep.orchestrator.freeze.reads import RunReads
from pairsweep.orchestrator.store.run import Run
from pairsweep.workers.system.seccomp import can_trace

# The names are put together at run time, so that only a rollout can show them.
READERS = """
    import importlib, os, shutil, signal, subprocess, tempfile
    from pathlib import Path
    import numpy as np

    def run(seed, how):
        name = how + ".data"
        match how:
            case "open": return int(open(name).read())
            case "numpy": return float(np.loadtxt(name))
            case "descriptor": return int(os.read(os.open(name, os.O_RDONLY), 9))
            case "killed": return Path(name).read_text() and os.kill(os.getpid(), signal.SIGSEGV)
            case "optional": return int(Path(name).read_text()) if Path(name).exists() else 0
            case "listing": return len(list(Path(how).glob("*")))
            case "module": return importlib.import_module(how + "_late").N
            case "variable": return int(os.getenv(how.upper(), 0))
            case "child": return int(subprocess.check_output("echo 0$CHILD", shell=True))
            case "state":
                count = int(Path(name).read_text())
                Path(name).write_text(str(count + 1))
                return count
            case "writer":
                os.makedirs("logs", exist_ok=True)
                Path("logs", str(seed)).write_text("x")
                tempfile.NamedTemporaryFile(dir=".").close()
                Path("wri" + "ter.data").read_text()
                with tempfile.TemporaryDirectory() as folder:
                    shutil.copy2(Path("logs", str(seed)), folder)
                    return len(Path(folder, str(seed)).read_text())
"""
FILES = {
    "open": "open.data",
    "numpy": "numpy.data",
    "descriptor": "descriptor.data",
    "killed": "killed.data",
    "writer": "writer.data",
    "optional": "optional.data",
    "listing": "listing/another",
    "module": "module_late.py",
}
HOWS = [*FILES, "variable", "child", "state"]
PAIR = 'baseline = "old"\nseeds = {seeds}\n[policies]\nold.rollout = "old.py:run"\nnew.rollout = "new.py:run"\n'
OLD = {"old.py": "run = lambda seed: seed"}


@pytest.fixture(scope="module")
def readers(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("readers"))
    if not can_trace():
        pytest.skip("untraced, a policy that starts a child is never reused")
    tables = "".join(f'[policies.{how}]\nrollout = "p.py:run"\nparams.how = "{how}"\n' for how in HOWS)
    project.write({f"{how}.data": "1" for how in ("open", "numpy", "descriptor", "killed", "state", "writer")})
    project.write({"listing/one": "", "module_late.py": "N = 1"})
    project.write({"p.py": READERS, "sweep.toml": f'baseline = "open"\nseeds = 2\n{tables}'})
    project.run("--workers", 1)
    assert {row["policy"] for row in project.rows() if row["status"] != "ok"} == {"killed"}
    return project


def stale(project):
    """The policies that would be run again. One that keeps state always is."""
    run = Run.open(project.path / "run")
    reads = RunReads(run)
    names = {lane.policy.name for i, lane in enumerate(run.plan.tasks.lanes) if not reads.reusable(i, run.plan, i)}
    assert "state" in names
    return names - {"state"}


def refusals(project):
    run = Run.open(project.path / "run")
    return RunReads(run).changes(range(len(run.plan.tasks.lanes)))


@pytest.mark.parametrize("how", FILES)
def test_a_change_reaches_the_policy_that_read_it_and_no_other(readers, how):
    file = readers.path / FILES[how]
    before = file.read_text() if file.exists() else None
    file.write_text("2")
    try:
        assert stale(readers) == {how}
        assert [line for line in refusals(readers) if line.startswith(how)] == refusals(readers) != []
    finally:
        file.write_text(before) if before else file.unlink()
    assert not stale(readers)


def test_unrelated_files_and_another_terminal_change_nothing(readers, monkeypatch):
    readers.write({"notes.txt": "an idea", "logs/0": "cleared"})
    for name in ("TMUX_PANE", "SSH_CONNECTION", "OLDPWD", "SLURM_JOB_ID", "TERM_SESSION_ID"):
        monkeypatch.setenv(name, "another")
    assert not stale(readers) and not refusals(readers)


@pytest.mark.parametrize(
    ("name", "rerun", "refused"),
    [("VARIABLE", {"variable", "child"}, True), ("CHILD", {"child"}, True), ("UNRELATED", {"child"}, False)],
)
def test_a_child_process_may_read_any_variable(readers, monkeypatch, name, rerun, refused):
    monkeypatch.setenv(name, "7")
    assert stale(readers) == rerun
    assert refusals(readers) == ([f"${name} changed"] if refused else [])
    monkeypatch.setenv("PAIRSWEEP_IGNORE_VARIABLES", f"OTHER,{name}")
    assert not stale(readers) and not refusals(readers)


def test_a_change_is_refused_by_confirm_even_after_the_rows_were_reused(project):
    new = "import os\nrun = lambda seed: seed + int(open(f'w{1}').read()) * int(os.environ['gain'.upper()])"
    project.write(OLD | {"new.py": new, "w1": "5", "sweep.toml": PAIR.format(seeds=5)})
    project.env["GAIN"] = "918273645"
    project.run(out="first")
    assert set(project.run("--reuse", out="second")["reused"]) == {"old", "new"}
    assert not any(b"918273645" in file.read_bytes() for file in project.path.glob("second/*.json*"))
    project.write({"w1": "-5"})
    project.env["GAIN"] = "1"
    assert "w1 changed, $GAIN changed" in project.cli("confirm", "second", status=2).stderr.replace(" and", ",")
    assert set(project.run("--reuse", out="third")["reused"]) == {"old"}


def test_an_edit_stops_the_run_until_it_is_undone(project):
    # Seed 20 edits the file as a user would, from outside.
    new = """
        import ctypes, os, time
        def run(seed):
            if seed == 20 and not os.path.exists("once"):
                ctypes.CDLL(None).system(b"touch once; echo -5 > w1; echo more > notes.txt")
            time.sleep(0.6 if seed == 0 else 0)
            return int(open(f"w{1}").read())
    """
    project.write(OLD | {"new.py": new, "w1": "5", "sweep.toml": PAIR.format(seeds=30)})
    said = project.cli("run", "--no-ray", "--workers", 1, "--out", "run", status=1).stderr
    assert "w1 changed after the run began" in said
    assert "w1 changed" in project.cli("resume", "run", status=2).stderr
    project.write({"w1": "5"})
    project.cli("resume", "run")
    assert [row["score"] for row in project.rows(policy="new")] == [5] * 30


@pytest.mark.parametrize("swap", ["ln -sfn ../b/w a/link", "mv a gone; mv b a"], ids=["link", "folder"])
def test_an_older_file_put_in_the_place_of_another_stops_the_run(project, swap):
    new = f"""
        import os
        def run(seed):
            if seed == 3:
                os.system("{swap}")
            return int(open("a/link").read())
    """
    project.write(OLD | {"new.py": new, "a/w": "5", "b/w": "-5", "sweep.toml": PAIR.format(seeds=9)})
    for folder in "ab":
        (project.path / folder / "link").symlink_to("w")
    assert "a/link changed" in project.cli("run", "--no-ray", "--workers", 1, "--out", "run", status=1).stderr
    assert {row["score"] for row in project.rows(policy="new")} <= {5}


def test_what_native_code_reads_is_found_by_its_name_in_the_source(project, monkeypatch):
    new = """
        import os
        def run(seed):
            return load(os.path.join("nets", "a.onnx"), getenv("GAIN"))
        if __name__ == "__main__":
            plot("curve.png")
    """
    project.write(OLD | {"new.py": new, "nets/a.onnx": "1", "curve.png": "1", "sweep.toml": PAIR.format(seeds=1)})
    before = freeze(Request.from_file(project.path)).plan.code
    assert list(before.watched) == ["nets/a.onnx"]
    monkeypatch.setenv("GAIN", "2")
    after = freeze(Request.from_file(project.path)).plan.code
    assert [one == other for one, other in zip(before.policies, after.policies, strict=True)] == [True, False]


def test_each_checkpoint_has_the_files_beside_it(project):
    load = "def load(path):\n    open(path.replace('model', 'norm')).read()\n    return lambda seed: 1"
    sweep = 'baseline = "a"\nseeds = 1\n[policies.a]\nrollout = "p.py:load"\ncheckpoints = "{run}/model_{step}.zip"'
    files = {f"r{run}/{kind}_{step}.zip": "x" for run in (1, 2) for step in (1, 10) for kind in ("model", "norm")}
    project.write(files | {"p.py": load, "sweep.toml": sweep, "r1/progress.csv": "x"})
    before = freeze(Request.from_file(project.path)).plan.code
    assert before.watched.keys() == files.keys()
    project.write({"r1/norm_10.zip": "y"})
    after = freeze(Request.from_file(project.path)).plan.code
    assert [a == b for a, b in zip(before.policies, after.policies, strict=True)] == [True, False, True, True]


def test_a_file_that_a_policy_writes_is_no_input_whatever_its_name(project):
    new = "def run(seed, trace):\n    print(seed, file=open(trace, 'a'))\n    return seed + 1"
    sweep = PAIR.format(seeds=5) + 'new.params.trace = "trace.csv"'
    project.write(OLD | {"new.py": new, "trace.csv": "from a trial by hand", "sweep.toml": sweep})
    project.run("--workers", 2)
    assert not RunReads(Run.open(project.path / "run")).hindrances()
    project.cli("confirm", "run", "--no-ray", "--out", "confirmed")
    assert not freeze(Request.from_file(project.path)).plan.code.watched


def test_secrets_are_not_copied_and_copies_keep_their_modes(project):
    secret = "made-up-" + "password"
    new = "import credentials\nKEY = open('.env').read()\nrun = lambda seed: len(credentials.KEY)"
    sweep = PAIR.format(seeds=2) + 'tool.command = "./tool.sh token.txt"'
    project.write(OLD | {"new.py": new, "sweep.toml": sweep, "tool.sh": "#!/bin/sh\nwc -c < $1"})
    project.write({".env": secret, "token.txt": secret, "credentials.py": f"KEY = '{secret}'"})
    (project.path / "tool.sh").chmod(0o750)
    (project.path / "new.py").chmod(0o600)
    subprocess.run(["git", "init", "-q"], cwd=project.path, check=True)
    project.run(out="deep/run")
    assert {row["score"] for row in project.rows("deep/run") if row["policy"] != "old"} == {len(secret)}
    stored = [file for top in ("deep", ".pairsweep") for file in (project.path / top).rglob("*") if file.is_file()]
    assert not [file for file in stored if secret.encode() in file.read_bytes()]
    code = project.path / "deep/run/code"
    assert [(code / name).stat().st_mode & 0o777 for name in ("tool.sh", "new.py")] == [0o750, 0o600]
    assert b"deep" not in subprocess.check_output(["git", "status", "--short"], cwd=project.path)
