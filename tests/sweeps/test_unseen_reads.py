"""Reads that are hard to see: far from the sweep, early, only once, or of a variable."""

import pyarrow as pa
import pytest
from project import needs_tracing

from pairsweep.orchestrator.freeze.reads import RunReads
from pairsweep.orchestrator.store.run import Run

pytestmark = needs_tracing
slow = pytest.mark.slow

# The user acts once, at a given seed.
POLICY = """
    import os, subprocess
    import pyarrow as pa

    def child(path):
        return int(subprocess.check_output(["sh", "-c", "cat $0.w", path]))

    def native(path):
        with pa.OSFile(path + ".w") as file:
            return int(file.read())

    def hidden(path):
        return int(subprocess.check_output(["sh", "-c", "cat $(dirname $PWD)/$0/1.w", path.lower()]))

    def untraced(path):
        os.system("../privileged -c :")
        return hidden(path)

    def above(path):
        return native(os.path.join(os.path.dirname(os.path.dirname(__file__)), "models", "1"))

    def run(seed, how, path, on=range(99), acts={}):
        if act := acts.get(str(seed)):
            os.system(f"sh ../user.sh 'mkdir ../did{seed} && ({act})'")
        return globals()[how](path) if seed in on else 5
"""
PLAIN = "run = lambda seed: int(open(f'plain{1}').read())"


def write_sweep(project, params, seeds=6):
    tables = f'old.rollout = "old.py:run"\nnew.rollout = "p.py:run"\nnew.params = {{ {params} }}'
    sweep = f'baseline = "old"\nseeds = {seeds}\nray = false\n[policies]\n{tables}'
    project.write({"p.py": POLICY, "old.py": PLAIN, "plain1": "1", "sweep.toml": sweep})
    project.user()
    project.untraceable()


def run(project, *args, status=0, workers=1):
    return project.cli("run", "--workers", workers, "--out", "run", *args, status=status).stderr


def changes(project, lane):
    return RunReads(Run.open(project.path / "run")).changes([lane])


def scores(project):
    return {row["score"] for row in project.rows(policy="new")}


def forget_last_rows(project):
    """Leave the run as an interruption would have."""
    for file in (project.path / "run/rollouts").glob("*.arrow"):
        table = pa.ipc.open_file(file.read_bytes()).read_all()
        with pa.ipc.new_file(file, table.schema) as writer:
            writer.write_table(table.filter([seed < 3 for seed in table["seed"].to_pylist()]))


@pytest.mark.parametrize(
    ("how", "path"),
    [
        ("native", "../data/1"),
        pytest.param("child", "data/1", marks=slow),
        pytest.param("child", "../data/1", marks=slow),
        pytest.param("native", "TOP/far/away/1", marks=slow),
        pytest.param("above", "", marks=slow),
        pytest.param("child", "many/599/1", marks=slow),
    ],
)
def test_a_read_is_heard_wherever_it_is(project, how, path):
    path = path.replace("TOP", str(project.path.parent))
    file = f"{path or '../models/1'}.w"
    write_sweep(project, f'how = "{how}", path = "{path}"')
    project.write({file: "5"} | {f"many/{k}/empty": "" for k in range(600 if "many" in path else 0)})
    run(project, workers=2)
    project.write({file: "-5"})
    assert changes(project, 0) == []
    assert [line.rpartition("/")[2] for line in changes(project, 1)] == ["1.w changed"]


@slow
def test_a_policy_is_not_given_what_others_read(project):
    write_sweep(project, 'how = "native", path = "data/1", acts = { 2 = "cat plain* >/dev/null" }')
    project.write({"data/1.w": "5"})
    run(project, workers=2)
    project.write({"plain1": "2"})
    assert [changes(project, lane) for lane in (0, 1)] == [["plain1 changed"], []]


@pytest.mark.parametrize(
    ("how", "on", "when"),
    [
        ("child", [0, 5], 1),
        pytest.param("child", [1, 2], 2, marks=slow),
        pytest.param("child", [4, 5], 5, marks=slow),
        pytest.param("native", [0, 1, 2], 1, marks=slow),
    ],
)
def test_an_edit_between_any_two_reads_stops_the_run(project, how, on, when):
    write_sweep(project, f'how = "{how}", path = "../d/1", on = {on}, acts = {{ {when} = "echo -5 > ../d/1.w" }}')
    project.write({"../d/1.w": "5"})
    assert "1.w changed after the run began" in run(project, status=1)
    assert scores(project) <= {5}


@slow
def test_a_file_that_a_trainer_keeps_saving_stops_the_run(project):
    write_sweep(project, 'how = "trained", path = "d/1"')
    trained = """trained = lambda path: [child(path), os.system("sh ../user.sh 'echo >> d/1.w'")][0]"""
    project.write({"p.py": f"{POLICY}    {trained}", "d/1.w": "5"})
    assert "1.w changed after the run began" in run(project, status=1)
    assert scores(project) <= {5}


@slow
def test_an_edit_stops_a_resumed_run_before_its_first_read(project):
    write_sweep(project, 'how = "child", path = "d/1", on = [0, 5], acts = { 4 = "echo $(cat .next) > d/1.w" }')
    project.write({"d/1.w": "5", ".next": "-5"})
    (project.path / "../did4").mkdir()
    run(project)
    forget_last_rows(project)
    (project.path / "../did4").rmdir()
    assert "1.w changed after the run began" in project.cli("resume", "run", "--workers", 1, status=1).stderr
    assert scores(project) == {5}


@slow
def test_an_editor_and_a_childs_own_files_stop_nothing(project):
    look = "cat notes.* >/dev/null"
    acts = f'1 = "{look}", 2 = "echo more >> $(echo notes.*); {look}", 4 = "{look}"'
    write_sweep(project, f'how = "scratch", path = "tmp", acts = {{ {acts} }}')
    scratch = "scratch = lambda path: int(subprocess.check_output(['sh', '-c', 'echo 5 > $0.w; cat $0.w', path]))"
    project.write({"p.py": f"{POLICY}    {scratch}", "notes.md": "an idea", "tmp.w": "by hand"})
    run(project)
    assert [row["score"] for row in project.rows(policy="new")] == [5] * 6


@slow
def test_a_childs_file_for_each_seed_stops_no_run_on_several_workers(project):
    script = "echo $0 > tmp/$0; sleep 0.01; cat tmp/$0"
    policy = f"import subprocess\nrun = lambda seed: int(subprocess.check_output(['sh', '-c', '{script}', str(seed)]))"
    sweep = 'baseline = "old"\nseeds = 30\nray = false\n[policies]\nold.rollout = "p.py:run"\nnew.rollout = "p.py:run"'
    project.write({"p.py": policy, "sweep.toml": sweep} | {f"tmp/{seed}": "by hand" for seed in range(30)})
    run(project, workers=3)
    assert scores(project) == set(range(30))


@pytest.mark.parametrize("ending", ["", "or os.abort()", pytest.param("or os.system('sleep 60')", marks=slow)])
def test_a_read_is_heard_though_nothing_leads_to_it_and_its_rollout_is_killed(project, ending):
    write_sweep(project, 'how = "fatal", path = "UNSPELLED", on = [5]')
    project.write({"p.py": f"{POLICY}    fatal = lambda path: hidden(path) {ending}", "../unspelled/1.w": "0"})
    if "sleep" in ending:
        project.write({"sweep.toml": 'deadline = "2s"\n' + (project.path / "sweep.toml").read_text()})
    run(project)
    project.write({"../unspelled/1.w": "5"})
    assert [line.rpartition("/")[2] for line in changes(project, 1)] == ["1.w changed"]


def test_a_change_that_nothing_heard_shows_in_a_replay(project):
    write_sweep(project, 'how = "untraced", path = "UNSPELLED"')
    project.write({"../unspelled/1.w": "5"})
    run(project)
    project.write({"../unspelled/1.w": "-5"})
    assert changes(project, 1) == []
    assert "new no longer repeats its stored rollouts" in project.cli("confirm", "run", status=2).stderr


@slow
def test_such_a_change_is_neither_reused_nor_resumed(project):
    write_sweep(project, 'how = "untraced", path = "UNSPELLED"')
    project.write({"../unspelled/1.w": "5"})
    run(project)
    project.write({"../unspelled/1.w": "-5"})
    project.run("--reuse", out="again")
    assert {row["score"] for row in project.rows("again", "new")} == {-5}
    forget_last_rows(project)
    assert "new no longer repeats" in project.cli("resume", "run", status=2).stderr
    project.write({"../unspelled/1.w": "5"})
    project.cli("resume", "run")
    assert [row["score"] for row in project.rows(policy="new")] == [5] * 6


def solver(project, more=""):
    """A command whose score is the sum of the variables that begin with K, which no code names."""
    script = "#!/bin/sh\necho $((0$(env | sed -n 's/^K[A-Z]*=/+/p')" + more + "))"
    tables = 'old.command = "echo 0"\nnew.command = "./sum.sh"'
    project.write({"sum.sh": script, "sweep.toml": f'baseline = "old"\nseeds = 6\nray = false\n[policies]\n{tables}'})
    (project.path / "sum.sh").chmod(0o755)
    project.env = {name: value for name, value in project.env.items() if name[0] != "K"} | {"KNOB": "5"}
    run(project)


def test_a_variable_that_no_code_names_is_refused_only_if_it_matters(project):
    solver(project)
    forget_last_rows(project)
    project.env["KNOB"] = "7"
    assert "$KNOB changed, and new no longer repeats" in project.cli("resume", "run", status=2).stderr
    project.env |= {"KNOB": "5", "INCIDENTAL": "1"}
    project.cli("resume", "run")
    assert [row["score"] for row in project.rows(policy="new")] == [5] * 6


@slow
def test_a_program_that_never_repeats_itself_needs_its_variables_as_they_were(project):
    solver(project, "+$$")
    forget_last_rows(project)
    project.env |= {"INCIDENTAL": "1", "TERM_PROGRAM": "another"}
    said = project.cli("resume", "run", status=2).stderr
    assert "export PAIRSWEEP_IGNORE_VARIABLES=INCIDENTAL\n" in said
    project.env["PAIRSWEEP_IGNORE_VARIABLES"] = "INCIDENTAL"
    project.cli("resume", "run")
    project.cli("confirm", "run")


@slow
def test_rows_that_were_all_played_with_another_variable_are_not_confirmed(project):
    solver(project)
    for file in (project.path / "run/rollouts").glob("*.arrow"):
        file.unlink()
    project.env["KNOB"] = "7"
    project.cli("resume", "run")
    project.env["KNOB"] = "5"
    assert "$KNOB changed" in project.cli("confirm", "run", status=2).stderr


@slow
def test_what_pairsweep_itself_sets_is_no_change(project, pool):
    tables = 'old.command = "echo 0"\nnew.command = "sh -c \'echo $$\' {c}"\nnew.search.c = { low = 0.1, high = 9.0 }'
    project.write({"sweep.toml": f'baseline = "old"\nseeds = 6\n[policies]\n{tables}'})
    project.cli("tune", "--rollouts", 60, "--out", "tuned", *pool)
    project.cli("confirm", "tuned", "--out", "run", *pool)
    for file in (project.path / "run/rollouts").glob("*.arrow"):
        file.unlink()
    project.cli("resume", "run", *pool)
    assert b"varied" not in (project.path / "run/reads.jsonl").read_bytes()


@slow
def test_a_child_that_depends_on_chance_is_still_confirmed(project):
    write_sweep(project, 'how = "chance", path = ""')
    project.write({"p.py": f"{POLICY}    chance = lambda path: int(subprocess.check_output('echo $$', shell=True))"})
    run(project)
    project.cli("confirm", "run")
