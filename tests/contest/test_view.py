"""A program sees its project as it does by hand, and nothing that it writes lasts."""

import os
import subprocess
import sys

import pytest

from pairsweep.workers.players.commands.view import tree, view
from pairsweep.workers.spec.job import Job
from pairsweep.workers.spec.layout import Layout
from pairsweep.workers.spec.reads import Access

SWEEP = 'baseline = "a"\nseeds = {}\n[policies.a]\ncommand = "sh solver.sh {{seed}}"'
FILES = {"net.nnue": "1", ".hidden": "2", "data/deep/w.txt": "3", "tmp/best.txt": "4", "big.bin": "5" * 10**6}
VANDALISM = [
    "echo 9 >> net.nnue",
    "echo 9 > tmp/best.txt; echo 9 > tmp/new.txt; mkdir -p made/deep; ln -s net.nnue link",
    "echo 9 >> big.bin",
    "rm -rf data tmp .hidden big.bin",
    "mv data moved; mv net.nnue data; chmod 0 .hidden",
    "cat data/deep/w.txt; rm -r data; mkdir -p data/deep; echo 9 > data/deep/w.txt",
    "cp -p net.nnue kept; printf 9 > net.nnue; touch -r kept net.nnue; echo 9 > ../beside.txt",
]
SEEN = "(ls -A . tmp data data/deep; cat net.nnue .hidden data/deep/w.txt tmp/best.txt big.bin ../beside.txt) | cksum"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_every_rollout_finds_the_project_as_it_is_by_hand(project, run):
    cases = "".join(f"{seed}) {line};;\n" for seed, line in enumerate(VANDALISM))
    solver = f'echo "Score = $( {SEEN})"\ncase $(($1 % {len(VANDALISM)})) in\n{cases}esac >/dev/null'
    files = FILES | {"sweep.toml": SWEEP.format(3 * len(VANDALISM))}
    project.write({f"home/{name}": text for name, text in files.items()} | {"beside.txt": "6"})
    project.write({"home/solver.sh": solver.replace("ls -A . ", "ls -A made moved link kept 2>/dev/null ")})
    by_hand = subprocess.check_output(["sh", "solver.sh", "-1"], cwd=project.path / "home")
    before = contents(project.path)
    run(folder="home", workers=2)
    assert {row["score"] for row in project.rows()} == {int(by_hand.split()[2])}
    assert before.items() <= contents(project.path).items()
    assert os.listdir(project.path / "home/tmp") == ["best.txt"]


def test_what_a_killed_rollout_wrote_is_gone_too(project, run):
    solver = 'echo "Score = $(cat tmp/*)"; echo 9 > tmp/best.txt; echo 9 > tmp/new; [ $1 = 1 ] || sleep 60'
    project.write(FILES | {"sweep.toml": 'deadline = "1s"\n' + SWEEP.format(2), "solver.sh": solver})
    run()
    assert [row["score"] for row in project.rows()] == [None, 4]


def viewed(project, tmp_path):
    (tmp_path / "scratch").mkdir()
    seen = view.View(Job((), Layout(range(1), [[1]], [False]), "", str(project.path), "."), tmp_path / "scratch")

    def play(line):
        while True:
            done = subprocess.run(line, shell=True, cwd=seen.path(project.path), capture_output=True, text=True)
            missed = seen.misses()
            uses = {(use.access, os.path.relpath(use.path, project.path)) for use in seen.uses()}
            seen.put_back()
            if not missed:
                return done.stdout, uses

    return play


@pytest.mark.parametrize("lacking", ["nothing", "inotify", "inotify and links", "inotify, links and reads"])
def test_a_view_is_put_back_on_any_system(project, tmp_path, monkeypatch, lacking):
    def no_inotify():
        raise OSError

    if "inotify" in lacking:
        monkeypatch.setattr(view, "Inotify", no_inotify)
    if "links" in lacking:
        monkeypatch.setattr(view, "records_access", lambda _: ("reads" not in lacking, False))
    project.write(FILES | {"NOTES.md": ""})
    play = viewed(project, tmp_path)
    clean, uses = play(SEEN)
    assert {(Access.read, name) for name in FILES} <= uses
    assert ((Access.read, "NOTES.md") in uses) == ("reads" in lacking)
    for line in VANDALISM[:-1]:
        play(line)
        assert play(SEEN)[0] == clean, line


def test_large_folders_cost_nothing_until_they_are_used(project, tmp_path, monkeypatch):
    if not view.records_access(str(tmp_path))[1]:
        pytest.skip("this file system does not note that a link was followed")
    monkeypatch.setattr(tree, "MAX_FOLDER_ENTRIES", 500)
    project.write({f"{name}/{number}": "1" for name, count in (("out", 400), ("huge", 501)) for number in range(count)})
    play = viewed(project, tmp_path)
    assert len(contents(tmp_path / "scratch")) < 20
    assert play("echo 22 > out/7; cat out/7 out/8") == ("22\n1", {(Access.read, "out/8")})
    assert (project.path / "out/7").read_text() == "1"
    assert play("cat huge/7") == ("1", {(Access.tree, "huge")})


def test_a_module_counts_as_read_each_time_that_it_is_imported(project, tmp_path):
    project.write({"plugin.py": ""})
    play = viewed(project, tmp_path)
    for _ in range(2):
        assert (Access.read, "plugin.py") in play(f"{sys.executable} -S -c 'import plugin'")[1]
