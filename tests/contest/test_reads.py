"""What a program reads is part of what it is, and nothing else in its project is."""

from dataclasses import replace
from pathlib import Path

import pytest

from pairsweep.orchestrator.actions.confirm import confirmation
from pairsweep.orchestrator.errors import BadInput, Stopped
from pairsweep.orchestrator.freeze.freeze import Request, freeze
from pairsweep.orchestrator.store.run import Run
from pairsweep.workers.players.commands.view.tree import MAX_FILE_BYTES

SWEEP = """
    baseline = "old"
    seeds = 3
    [policies.old]
    {old}
    [policies.new]
    command = "sh solver.sh {{seed}}"
"""
PLAIN = SWEEP.format(old='command = "sh old.sh"')


@pytest.fixture
def reused(project, monkeypatch):
    for name, value in project.env.items():
        monkeypatch.setenv(name, value)
    return lambda: sorted(freeze(replace(Request.from_file(project.path), reuse=(project.path,))).plan.reused)


def refusal(project):
    with pytest.raises(BadInput) as refused:
        confirmation(Run.open(project.path / "run"), "new", "holdout")
    return str(refused.value)


def test_a_change_to_what_it_read_or_missed_is_run_again_and_is_not_confirmed(project, run, reused, monkeypatch):
    solver = 'd=data; echo "Score = 1$(cat $d/$1.w)$(cat net.nnue 2>/dev/null)$GAIN"; echo > debug.txt'
    files = {"data/0.w": "0", "data/1.w": "1", "data/2.w": "2", "data/unused": "", "NOTES.md": ""}
    project.write(files | {"sweep.toml": PLAIN, "old.sh": "echo 1", "solver.sh": solver})
    run()
    project.write({"NOTES.md": "an idea", "data/unused": "1", "TODO.md": "", "debug.txt": "by hand"})
    assert reused() == ["new", "old"]

    project.write({"data/2.w": "5"})
    assert reused() == ["old"] and "data/2.w changed" in refusal(project)
    project.write(files | {"net.nnue": "5"})
    assert reused() == ["old"] and "net.nnue is new" in refusal(project)
    (project.path / "net.nnue").unlink()
    monkeypatch.setenv("GAIN", "5")
    assert reused() == [] and "$GAIN changed" in refusal(project)


def test_another_policys_script_counts_when_it_is_read(project, run, reused):
    project.write({"sweep.toml": PLAIN, "old.sh": "echo 1", "solver.sh": 'name=old; sh "$name".sh'})
    run()
    project.write({"old.sh": "echo 2"})
    assert reused() == []


def test_a_revision_is_reused_while_the_working_tree_moves_on(project, run, reused, commit):
    solver = 'echo > out/log || exit 1; name=params; echo "Score = 1$(cat "$name".txt)"'
    sweep = SWEEP.format(old='rev = "HEAD"\n    command = "sh solver.sh {seed}"')
    project.write({"sweep.toml": sweep, "solver.sh": solver, "params.txt": "1", ".gitignore": "run"})
    commit()
    project.write({"params.txt": "2", "NOTES.md": ""})
    (project.path / "out").mkdir()
    run()
    assert {(row["policy"], row["score"]) for row in project.rows()} == {("old", 11), ("new", 12)}
    project.write({"solver.sh": f"{solver} # tidied", "params.txt": "3", "NOTES.md": "an idea"})
    assert reused() == ["old"]


@pytest.mark.parametrize(("edited", "stops"), [("weights.txt", True), ("NOTES.md", False)])
def test_only_an_edit_to_what_it_reads_stops_a_run(project, run, edited, stops):
    solver = f'name=weights; cat "$name".txt; [ $1 = 0 ] || echo 2 > "$HERE"/{edited.replace(".", chr(92) + ".")}'
    project.env["HERE"] = str(project.path)
    project.write({"sweep.toml": PLAIN, "old.sh": "echo 1", "solver.sh": solver, "weights.txt": "1", "NOTES.md": ""})
    if stops:
        with pytest.raises(Stopped, match=r"weights\.txt changed after the run began"):
            run()
    else:
        run()
    assert {row["score"] for row in project.rows()} <= {1}


def test_a_file_too_large_to_copy_is_read_in_place_and_still_counts(project, run, reused):
    project.write({"sweep.toml": PLAIN, "old.sh": "echo 1", "solver.sh": 'name=net; head -c 1 "$name".bin'})
    with open(project.path / "net.bin", "w") as file:
        file.write("7")
        file.truncate(MAX_FILE_BYTES + 1)
    run()
    assert {row["score"] for row in project.rows(policy="new")} == {7} and reused() == ["new", "old"]
    with open(project.path / "net.bin", "r+") as file:
        file.write("8")
    assert reused() == ["old"]


def test_a_stray_file_is_not_taken_for_one_that_machine_code_names(project, run, reused):
    project.write({"sweep.toml": SWEEP.format(old='command = "./old 1"'), "solver.sh": "echo 2"})
    (project.path / "old").write_bytes(Path("/bin/echo").read_bytes() + b"\0p\0main\0net.nnue\0")
    (project.path / "old").chmod(0o755)
    run()
    project.write({"p": "", "main": ""})
    assert reused() == ["new", "old"]
    project.write({"net.nnue": ""})
    assert reused() == ["new"]


def test_a_nul_before_the_score_line_hides_nothing(project, run):
    project.write({"sweep.toml": PLAIN, "old.sh": "echo 1", "solver.sh": r"printf 'debug\0\n\0Score = 7\n'"})
    run()
    assert [row["score"] for row in project.rows(policy="new")] == [7] * 3
