"""Versions that can be restored and played again, a ledger beyond git's reach, and less typing."""

import os
import shutil

import pytest
from typer.main import get_command

import pairsweep
from pairsweep.orchestrator.cli import app

PYTHON = """
    baseline = "new"
    seeds = 12
    ray = false
    [policies.new]
    rollout = "policy.py:run"
"""
POLICY = """
    import part
    def run(seed):
        return part.BASE + int(open("data/weight.txt").read()) + len(open(".env").read()) + seed % 3
"""


def test_a_python_version_is_its_modules_and_the_data_that_it_read_but_no_secret(empty_desk):
    desk = empty_desk
    desk.write({"sweep.toml": PYTHON, "policy.py": POLICY, "part.py": "BASE = 1", ".env": "TOKEN=hush"})
    for weight in (10, 30):
        desk.write({"data/weight.txt": str(weight)})
        desk.go("-m", f"weight {weight}")
    assert [one.note for one in pairsweep.standings().versions] == ["weight 30", "weight 10"]
    desk.write({"part.py": "BASE = 5"})
    assert pairsweep.run(against="p-1", workers=1, quiet=True).comparison.mean_diff == 24
    assert pairsweep.confirm(workers=1, quiet=True).comparison.mean_diff == 24

    restored = pairsweep.restore("p-1", to="back")
    assert [(desk.path / "back" / name).read_text() for name in ("part.py", "data/weight.txt")] == ["BASE = 1", "10"]
    assert restored.not_kept == [".env"]
    copies = [path for path in desk.path.rglob("*") if path.is_file() and not path.is_symlink()]
    assert [path.name for path in copies if b"hush" in path.read_bytes()] == [".env"]


def test_restore_writes_nothing_if_any_file_is_in_the_way(desk):
    desk.write({"new.sh": ". ./part.sh\n" + "# padding\n" * 2000, "part.sh": "echo Score = 1"})
    desk.go()
    desk.go()
    copies = [desk.path / f"runs/p-{number}/code/new.sh" for number in (1, 2)]
    assert copies[0].samefile(copies[1])
    desk.write({"x/part.sh": "mine"})
    assert "would overwrite x/part.sh" in desk.refusal("restore", "--to", "x")
    assert os.listdir(desk.path / "x") == ["part.sh"]
    desk.cli("restore", "--to", ".")


def test_against_a_commit_plays_the_candidate_as_it_was_there(desk):
    first = desk.commit()
    desk.solver("113 + n + m")
    desk.commit()
    desk.solver("120 + n + m")
    report = desk.go("--against", "HEAD~1")
    assert (report["baseline"], report["comparisons"][0]["mean_diff"]) == ("HEAD~1", 10)
    new, old = desk.json("standings")["versions"]
    assert (new["edited"], old["edited"], old["commit"]) == (True, False, first)
    assert "neither a run nor a commit" in desk.refusal("run", "--against", "nowhere")


@pytest.mark.parametrize("undo", ["checkout .", "stash --all", "checkout -f other", "worktree add ../there other"])
def test_git_does_not_renew_a_holdout(desk, monkeypatch, undo):
    desk.edit("sweep.toml", "seeds = 12", "seeds = { tuning = 2, holdout = { start = 30, count = 2 } }")
    desk.write({"pairsweep.ledger.jsonl": ""})
    desk.commit()
    desk.git("branch", "other")
    desk.solver("500")
    assert desk.go("--seeds", "holdout")["holdout"] == "fresh"
    desk.git(*undo.split())
    monkeypatch.chdir(desk.path.parent / "there" if "worktree" in undo else desk.path)
    assert len(pairsweep.runs()) == 1
    assert desk.go("--seeds", "holdout")["holdout"] == "spent"
    with open("pairsweep.ledger.jsonl") as ledger:
        assert len(ledger.readlines()) == 4


def test_run_defaults_to_the_newest_wherever_it_was_put(desk, monkeypatch):
    assert "there is no run" in desk.refusal("report")
    desk.go("-n", 2)
    desk.go("-n", 3, "--out", "../elsewhere")
    monkeypatch.chdir(desk.path / "in")
    assert desk.json("report")["planned_seeds"] == 3 and len(pairsweep.load()) == 6
    assert desk.json("report", "p-1")["planned_seeds"] == 2
    shutil.rmtree(desk.path.parent / "elsewhere")
    assert desk.json("report")["planned_seeds"] == 2


def test_no_command_drops_a_repeated_option(empty_desk):
    checked = 0
    for name, command in get_command(app).commands.items():
        for option in command.params:
            if option.param_type_name == "option" and not option.multiple:
                words = option.opts[:1] + ["1"] * (not option.is_flag)
                assert "is given 2 times" in empty_desk.refusal(name, *words, *words)
                checked += 1
                break
    assert checked > 10
    assert "is given 2 times" in empty_desk.refusal("run", "-j", 1, "--workers", 2)
