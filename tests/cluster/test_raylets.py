"""Sweeps on real raylets. They share one cluster, which grows from no nodes as the file goes on."""

import os
import shutil
import sys
import zipfile
from pathlib import Path

import pytest
from cluster.chaos import Chaos
from project import wait_for

import pairsweep

pytestmark = [pytest.mark.xdist_group("cluster"), pytest.mark.long]

SWEEP = """
    baseline = "old"
    seeds = {seeds}
    {more}
    [policies.old]
    rollout = "policy.py:run"
    [policies.new]
    rollout = "policy.py:run"
    {new}
"""


def sweep(seeds=6, more="", new=""):
    return SWEEP.format(seeds=seeds, more=more, new=new)


def install(folder, name, version):
    (folder / f"{name}-{version}.dist-info").mkdir(parents=True)
    (folder / f"{name}-{version}.dist-info/METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
    (folder / f"{name}-{version}.dist-info/top_level.txt").write_text(name)
    (folder / f"{name}.py").write_text(f"VERSION = {version}\n")
    return on_path(folder)


def on_path(folder):
    return os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))


def test_a_wrong_token_is_refused_before_a_run_exists(raylets, user, tmp_path):
    user.write({"sweep.toml": sweep(), "policy.py": "def run(seed): return 1"})
    user.env |= {"RAY_AUTH_TOKEN": "not-the-token", "HOME": str(tmp_path)}
    assert "token" in user.cli("run", "--ray", raylets.address, status=2).stderr
    assert not (user.path / "runs").exists() and not (tmp_path / ".ray").exists()


def test_it_asks_for_what_it_lacks_and_leaves_out_a_node_with_other_packages(raylets, user, tmp_path):
    policy = "def run(seed):\n    import lately\n    return lately.VERSION"
    user.write({"sweep.toml": sweep(new="cpus = 3"), "policy.py": policy})
    user.env["PYTHONPATH"] = install(tmp_path / "head/site-packages", "lately", 2)
    log = tmp_path / "log"
    with open(log, "w") as file:
        driver = user.spawn("run", "--out", "run", "--ray", raylets.address, "--workers", 2, stderr=file)
    wait_for(lambda: "Waiting for the cluster to offer a node with 3 free CPUs" in log.read_text())
    wait_for(lambda: raylets.pending() == [3, 3])

    unfit = raylets.add(3, PYTHONPATH=install(tmp_path / "old/site-packages", "lately", 1))
    driver.communicate()
    assert driver.returncode == 1 and not user.rows()
    assert "cannot run this sweep: lately is 1 there and 2 on the head" in log.read_text()

    fit = raylets.add(3, PYTHONPATH=user.env["PYTHONPATH"])
    user.cli("resume", "run", "--ray", raylets.address)
    assert [(row["score"], fit.ran(row)) for row in user.rows()] == [(2, True)] * 12
    wait_for(lambda: not raylets.pending())
    raylets.kill(unfit)
    raylets.kill(fit)


def test_nodes_get_all_that_the_sweep_needs_once_and_no_secret(two_nodes, user, tmp_path):
    policy = """
        import os, subprocess, time, extra, shared
        from pathlib import Path

        def run(seed):
            # Until both nodes have been here, so that both take part.
            Path({met!r}, os.environ["RAYLETS_NODE"]).touch()
            time.sleep(0 if len(os.listdir({met!r})) == 2 else 0.5)
            files = sorted(str(path) for path in Path().rglob("*") if path.is_file() and path.suffix != ".pyc")
            return {{
                "score": int(Path("data/link.txt").read_text()) + int(subprocess.check_output("target/tool")),
                "extra": extra.VALUE + shared.VALUE,
                "size": os.path.getsize("data/large.bin"),
                "modified": os.path.getmtime("data/ignored.txt"),
                "sees_user": not os.system("test -e {user}"),
                "gain": int(subprocess.check_output("echo $GAIN", shell=True)),
                "files": " ".join(name for name in files if "pairsweep" not in name),
                "depot": os.getcwd(),
            }}
    """
    (met := tmp_path / "met").mkdir()
    user.write(
        {
            "sweep.toml": sweep(400, 'packages = ["extra-1-py3-none-any.whl"]\nexclude = ["*.whl"]'),
            "policy.py": policy.format(met=str(met), user=str(user.path)),
            "../lib/shared.py": "VALUE = 20",
            ".gitignore": "data\ntarget\n",
            "data/ignored.txt": "40",
            "target/tool": "#!/bin/sh\necho 2\n",
            ".env": "PASSWORD=1",
            "queue.py": "raise SystemExit('the user has a module of this name')",
        }
    )
    with zipfile.ZipFile(user.path / "extra-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("extra.py", "VALUE = 7")
        wheel.writestr("extra-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: extra\nVersion: 1\n")
        wheel.writestr("extra-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("extra-1.dist-info/RECORD", "")
    (user.path / "data/link.txt").symlink_to("ignored.txt")
    (user.path / "target/tool").chmod(0o755)
    os.utime(user.path / "data/ignored.txt", (1e9, 1e9))
    with open(user.path / "data/large.bin", "wb") as large:
        large.truncate(100 * 10**6)  # more than an object store holds
    user.env |= {"RAY_ADDRESS": two_nodes.address, "PYTHONPATH": on_path(user.path.parent / "lib")}
    user.env |= {"UV_OFFLINE": "1", "UV_NO_CACHE": "1", "PIP_NO_INDEX": "1", "GAIN": "5", "UNRELATED": "1"}

    output = user.cli("run", "--out", "run").stderr
    assert f"on the Ray cluster at {two_nodes.address}" in output.splitlines()[0] and "secrets: .env" in output
    rows = user.rows()
    assert len(rows) == 800 and len({row["node"] for row in rows}) == 2
    expected = ".gitignore data/ignored.txt data/large.bin data/link.txt policy.py queue.py sweep.toml target/tool"
    for row in rows:
        assert row["score"] == 42 and dict(row["labels"])["files"] == expected
        assert dict(row["metrics"]) == {
            "extra": 27,
            "size": 1e8,
            "modified": 1e9,
            "sees_user": not two_nodes.hides,
            "gain": 5,
        }
    depots = {dict(row["labels"])["depot"] for row in rows}
    assert len(depots) == 2 and all(depot.startswith(two_nodes.temporary) for depot in depots)
    wait_for(lambda: not any(map(os.path.exists, depots)))
    wait_for(lambda: not any(node.processes("pairsweep.workers") for node in two_nodes.nodes))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("1 + os.path.exists('../out' + 'side.txt')", "needs ../outside.txt, which was not shipped"),
        ("__import__('late' + 'ly').VERSION", "cannot run this sweep: lately is missing there"),
        ("int(os.getenv('gain'.upper(), 0))", "cannot run this sweep: a policy reads $GAIN, which is not set there"),
        pytest.param("1 + len(glob.glob('../*.txt'))", "which was not shipped", marks=pytest.mark.slow),
        pytest.param("len(os.getenv('MY_TOKEN', ''))", "$MY_TOKEN is not set there", marks=pytest.mark.slow),
    ],
    ids=["file", "package", "variable", "folder", "secret"],
)
def test_what_only_the_head_has_changes_no_score(two_nodes, user, tmp_path, body, message):
    policy = f"import glob, os\ndef run(seed): return {body}"
    user.write({"sweep.toml": sweep(), "policy.py": policy, "../outside.txt": "2"})
    user.env |= {"GAIN": "2", "MY_TOKEN": "xy"}
    user.env["PYTHONPATH"] = install(tmp_path / "site-packages", "lately", 2)
    assert message in user.cli("run", "--out", "run", "--ray", "auto", status=1).stderr
    assert not user.rows()
    user.cli("resume", "run", "--no-ray")
    assert [row["score"] for row in user.rows()] == [2] * 12


def test_a_program_that_misses_an_unshipped_file_stops_the_run(two_nodes, user):
    table = '[policies.a]\ncommand = "sh solver.sh"'
    solver = 'name=net; echo "Score = 1$(cat data/w)$(cat ../"$name".nnue 2>/dev/null)"'
    user.write({"sweep.toml": f'baseline = "a"\nseeds = 4\n{table}', "solver.sh": solver, "data/w": "2"})
    user.cli("run", "--out", "whole", "--ray", "auto")
    assert [row["score"] for row in user.rows("whole")] == [12] * 4
    user.write({"../net.nnue": "3"})
    said = user.cli("run", "--out", "run", "--ray", "auto", status=1).stderr
    assert "needs ../net.nnue, which was not shipped" in said and not user.rows()


def test_a_search_keeps_its_workers_on_every_node_from_round_to_round(two_nodes, user, tmp_path):
    policy = f"""
        import os, time, psutil
        from pathlib import Path

        def run(seed, x=0.0):
            # Until both nodes have been here, so that both take part.
            Path({str(tmp_path)!r}, os.environ["RAYLETS_NODE"]).touch()
            time.sleep(0 if len(os.listdir({str(tmp_path)!r})) == 2 else 0.5)
            actor = next(one for one in psutil.Process().parents() if "SlotActor" in " ".join(one.cmdline()))
            return {{"score": -abs(x - 3), "actor": actor.pid}}
    """
    user.write({"sweep.toml": sweep(new="search = { x = { low = 0.0, high = 10.0 } }"), "policy.py": policy})
    report = user.json("tune", "--rollouts", 60, "--out", "run", "--ray", "auto", "--workers", 2)
    assert len(report["rounds"]) == 3 and report["failed"] == 0 and abs(report["best"]["params"]["x"] - 3) < 0.5
    assert len(set(pairsweep.load(user.path / "run")["actor"].to_pylist())) == 2


def test_a_submitted_sweep_outlives_its_connection_and_comes_back(two_nodes, user, tmp_path):
    # In place of ssh and rsync, this `ray` acts on a local folder that stands for the head's home.
    head = user.path.parent / "head"
    ray = f"""
        #!/bin/sh
        test -f "$2" || exit 9
        export HOME={head}
        unset BONUS
        case $1 in
            rsync-up) cp "$3" "$HOME/${{4#"~/"}}" ;;
            rsync-down) cp -R "$HOME/${{3#"~/"}}." "$4" ;;
            exec) cd && exec sh -c "$3" ;;
        esac
    """
    policy = f"""
        import os, time
        def run(seed):
            while seed > 2 and not os.path.exists({str(tmp_path / "go")!r}):
                time.sleep(0.02)
            return seed + int(open("data.txt").read()) * int(os.getenv("BONUS", 0))
    """
    files = {"it's a sweep.toml": sweep(), "policy.py": policy, "data.txt": "1", ".env": "A=1", "cluster.yaml": ""}
    user.write(files | {"../bin/ray": ray, "../head/.keep": "", "pairsweep.ledger.jsonl": ""})
    (user.path.parent / "bin/ray").chmod(0o755)
    user.env["BONUS"] = "1"
    user.env["PATH"] = f"{user.path.parent / 'bin'}:{Path(sys.executable).parent}:{user.env['PATH']}"

    said = user.cli("submit", "it's a sweep.toml", "--workers", 1, start_new_session=True).stdout
    run = "runs/it's a sweep-1"
    assert "pairsweep fetch" in said and not list(head.rglob(".env"))
    (remote,) = head.glob("pairsweep-*/tree")
    wait_for(lambda: user.rows(remote / run))
    for folder, look in ((remote, "head"), (user.path, "laptop")):
        with open(folder / "pairsweep.ledger.jsonl", "a") as ledger:
            ledger.write(f'{{"event": "result", "id": "{look}", "time": "2025-01-01T00:00:00Z", "verdict": "x"}}\n')
    assert "of 12 rollouts" in user.cli("fetch", run).stdout
    user.cli("fetch", run)
    looks = (user.path / "pairsweep.ledger.jsonl").read_text()
    assert looks.count('"head"') == looks.count('"laptop"') == looks.count('"look"') == 1
    assert 0 < len(user.rows(run)) < 12

    # The head is lost. A copy goes on on the laptop, and the run itself on a new head.
    user.end_processes()
    shutil.rmtree(remote.parent)
    (tmp_path / "go").touch()
    shutil.copytree(user.path / run, tmp_path / "copy")
    assert user.json("resume", tmp_path / "copy", "--folder", ".", "--no-ray")["complete"]
    assert "nothing to fetch" in user.cli("fetch", tmp_path / "copy", status=2).stderr

    user.cli("submit", run)
    (remote,) = head.glob("pairsweep-*/tree")
    assert "All 12 rollouts are finished" in user.cli("watch", remote / run).stdout
    assert "Fetched 12 of 12" in user.cli("fetch", run).stdout
    assert user.json("report", run)["complete"]
    assert [row["score"] for row in user.rows(run)] == [1, 2, 3, 4, 5, 6] * 2


def test_chaos_costs_no_row_and_blames_no_policy(two_nodes, user, tmp_path):
    chaos = Chaos(two_nodes, user, tmp_path / "hurry", seeds=5000)
    chaos.deal("freeze_node_past_deadline", "kill_slot", "freeze_slot", "kill_node_actor")
    chaos.deal("kill_driver", "add_node")
    chaos.deal("kill_node")
    chaos.finish_with_a_frozen_node()
    rows = chaos.check()
    assert len({row["node"] for row in rows}) == 3 and any(row["attempt"] > 1 for row in rows)
