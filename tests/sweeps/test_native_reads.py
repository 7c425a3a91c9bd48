"""Files that a Python policy reaches through native code or a child, under names that it computes."""

import py_compile
import sqlite3
from contextlib import closing

import pytest
from project import Project, needs_tracing

from pairsweep.orchestrator.freeze.reads import RunReads
from pairsweep.orchestrator.store.run import Run

POLICY = """
    import ctypes, os, sqlite3, subprocess
    import pyarrow as pa

    def native(name):
        with pa.OSFile(f"data/{name}.w") as file:
            return int(file.read())

    kept = []

    def run(seed, how):
        match how:
            case "read": return native(how)
            case "mapped":
                kept.append(pa.memory_map(f"data/{how}.w"))
                return int(kept[-1].read())
            case "child": return int(subprocess.check_output(["cat", f"data/{how}.w"]))
            case "shell": return int(subprocess.check_output(f"cat <data/{how}.w", shell=True))
            case "computed": return int(subprocess.check_output(["sh", "-c", "cat data/$0.w", how]))
            case "engine":
                if not kept:
                    kept.append(subprocess.Popen(["sh", "-c", "cat data/$0.w -", how], stdin=-1, stdout=-1))
                    kept.append(int(kept[0].stdout.read(1)))
                return kept[1]
            case "log":
                with open(f"{how}.txt", "a") as log:
                    return log.write("x")
"""
READERS = ["read", "mapped", "child", "shell", "computed", "engine", "loaded"]

pytestmark = needs_tracing


def test_a_change_reaches_the_policy_that_read_it_and_no_other(tmp_path):
    project = Project(tmp_path)
    hows = [*READERS[:-1], "log"]
    tables = "".join(f'[policies.{how}]\nrollout = "p.py:run"\nparams.how = "{how}"\n' for how in hows)
    sweep = f'baseline = "read"\nseeds = 2\n{tables}[policies.loaded]\nrollout = "q.py:run"'
    project.write({f"data/{how}.w": "1" for how in READERS} | {"data/notes.md": "", "log.txt": "by hand"})
    project.write({"p.py": POLICY, "q.py": "import p\nW = p.native('loaded')\nrun = lambda seed: W"})
    project.write({"sweep.toml": sweep})
    project.run("--workers", 1)
    assert {row["status"] for row in project.rows()} == {"ok"}
    run = Run.open(tmp_path / "run")

    def stale():
        reads = RunReads(run)
        return [lane.policy.name for i, lane in enumerate(run.plan.tasks.lanes) if not reads.reusable(i, run.plan, i)]

    project.write({"data/notes.md": "an idea"})
    assert stale() == []
    for how in READERS:
        project.write({f"data/{how}.w": "2"})
        assert stale() == [how]
        project.write({f"data/{how}.w": "1"})


def test_an_edit_stops_the_run(project):
    new = """
        import ctypes, time
        from p import native
        def run(seed):
            if seed == 3:
                ctypes.CDLL(None).system(b"mkdir once && echo -5 > data/1.w")
            time.sleep(0.01)
            return native(1)
    """
    sweep = 'baseline = "new"\nseeds = 6\n[policies]\nnew.rollout = "new.py:run"'
    project.write({"p.py": POLICY, "new.py": new, "data/1.w": "5", "sweep.toml": sweep})
    said = project.cli("run", "--no-ray", "--workers", 1, "--out", "run", status=1).stderr
    assert "1.w changed after the run began" in said
    assert {row["score"] for row in project.rows()} <= {5}


def test_a_module_that_a_child_finds_compiled_is_read(project):
    policy = """
        import subprocess, sys
        run = lambda seed: int(subprocess.check_output([sys.executable, "-Sc", f"print(__import__('m{seed}').N)"]))
    """
    project.write({"p.py": policy, "sweep.toml": 'baseline = "a"\nseeds = 1\npolicies.a.rollout = "p.py:run"'})
    project.write({"m0.py": "N = 1"})
    py_compile.compile(project.path / "m0.py")
    project.run("--workers", 1)
    project.write({"m0.py": "N = 22"})
    assert RunReads(Run.open(project.path / "run")).changes([0]) == ["m0.py changed"]


@pytest.mark.parametrize(("edited", "when", "status"), [("data/1.w", 1, 1), ("data/1.w", 6, 1), ("notes.md", 4, 0)])
def test_an_edit_stops_the_run_if_a_child_reads_the_file_but_not_if_an_editor_does(project, edited, when, status):
    project.env["EDITED"] = edited
    policy = f"""
        import os, subprocess
        def once(mark, command):
            os.system(f"{project.user()} 'mkdir ../{{mark}} && {{command}}'")
        def run(seed):
            if seed in (0, 5):
                once(f"read{{seed}}", "cat notes.* >/dev/null")
            if seed == {when}:
                once("edit", "echo -5 > $EDITED")
            return int(subprocess.check_output(["sh", "-c", "sleep 0.01; cat data/$0.w", "1"]))
    """
    tables = '[policies]\na.rollout = "p.py:run"\nb.rollout = "q.py:run"'
    sweep = f'baseline = "a"\nseeds = 8\nbudgets = ["9s"]\n{tables}'
    project.write({"p.py": policy, "q.py": "run = lambda seed: 5", "sweep.toml": sweep})
    project.write({"data/1.w": "5", "notes.md": "an idea"})
    project.cli("run", "--no-ray", "--workers", 1, "--out", "run", status=status)
    assert {row["score"] for row in project.rows()} <= {5}


def test_a_database_that_a_policy_logs_to_is_an_output(project):
    policy = """
        import sqlite3
        def run(seed):
            with sqlite3.connect("log.db", timeout=60) as log:
                log.execute("insert into seeds values (?)", [seed])
            return seed
    """
    project.write({"p.py": policy, "sweep.toml": 'baseline = "a"\nseeds = 20\n[policies]\na.rollout = "p.py:run"'})
    with closing(sqlite3.connect(project.path / "log.db")) as log:
        log.execute("create table seeds (seed)")
    project.run("--workers", 1)
    assert [row["score"] for row in project.rows()] == list(range(20))


def test_a_database_that_a_policy_only_reads_is_an_input(project):
    policy = "import sqlite3\nrun = lambda seed: sqlite3.connect(f'{1}.db').execute('select * from book').fetchone()[0]"
    project.write({"p.py": policy, "sweep.toml": 'baseline = "a"\nseeds = 3\n[policies]\na.rollout = "p.py:run"'})
    with closing(sqlite3.connect(project.path / "1.db", isolation_level=None)) as book:
        book.execute("create table book as select 5 as move")
        project.run("--workers", 1)
        book.execute("update book set move = 6")
    assert RunReads(Run.open(project.path / "run")).changes([0]) == ["1.db changed"]


def test_a_childs_temporary_files_are_not_recorded(project):
    script = "f=$(mktemp); d=$(mktemp -d); echo 5 > $f; cp $f $d/x; cp $d/x own$$; cat own$$; rm -r $f $d own$$"
    policy = f"import subprocess\nrun = lambda seed: int(subprocess.check_output({script!r}, shell=True))"
    project.write({"p.py": policy, "sweep.toml": 'baseline = "a"\nseeds = 9\n[policies]\na.rollout = "p.py:run"'})
    project.run("--workers", 1)
    run = Run.open(project.path / "run")
    assert RunReads(run).paths(0) == set() and RunReads(run).reusable(0, run.plan, 0)
