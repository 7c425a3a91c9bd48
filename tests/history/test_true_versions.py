"""A version is played as it was, or refused by name. Whatever else it may have read makes another version."""

import pytest

import pairsweep
from pairsweep.orchestrator.errors import PairsweepError

slow = pytest.mark.slow
SWEEP = 'baseline = "a"\nseeds = 4\nray = false\n'
FUNCTION = SWEEP + 'policies.a.rollout = "p.py:run"'
COMMAND = SWEEP + 'policies.a.command = "sh a.sh"'
JUDGED = COMMAND + '\nproblem.judge = "sh judge.sh {command}"'


def against(version):
    return pairsweep.run(against=version, workers=1, quiet=True).comparison.mean_diff


def means():
    return [one.mean for one in pairsweep.standings().versions]


def assert_refused(name):
    with pytest.raises(PairsweepError, match=f"p-1 cannot be played again: .*{name}"):
        against("p-1")


def policy(text):
    """A sweep of a function that returns this, or of a command that prints it."""
    if text.startswith("$"):
        return {"sweep.toml": COMMAND, "a.sh": f"echo {text}"}
    return {"sweep.toml": FUNCTION, "p.py": f"import os\nrun = lambda seed: {text}"}


@pytest.mark.parametrize("before", [None, pytest.param("1", marks=slow)])
@pytest.mark.parametrize(
    "text",
    [
        "${TUNE_GAIN:-1}",
        pytest.param("$(k=GAIN; printenv TUNE_$k || echo 1)", marks=slow),
        pytest.param('int(os.getenv("TUNE_GAIN", 1))', marks=slow),
        'int(os.getenv("tune_gain".upper(), 1))',
    ],
)
def test_a_variable_that_a_version_reads_is_part_of_it(empty_desk, monkeypatch, text, before):
    empty_desk.write(policy(text))
    if before:
        monkeypatch.setenv("TUNE_GAIN", before)
    empty_desk.go()
    monkeypatch.setenv("TUNE_GAIN", "5")
    assert_refused(r"\$TUNE_GAIN")
    empty_desk.go()
    assert means() == [5, 1]


@slow
def test_a_variable_that_only_the_new_version_reads_hinders_nothing(empty_desk, monkeypatch):
    empty_desk.write(policy("$((1))"))
    empty_desk.go()
    empty_desk.write(policy("$GAIN"))
    monkeypatch.setenv("GAIN", "5")
    assert against("p-1") == 4
    assert means() == [5, 1]


@slow
def test_a_variable_that_no_code_names_makes_another_version_if_the_scores_differ(empty_desk, monkeypatch):
    empty_desk.write(policy("$(printenv $(echo gain | tr a-z A-Z))"))
    for gain in "15":
        monkeypatch.setenv("GAIN", gain)
        empty_desk.go()
    assert means() == [5, 1]


@pytest.mark.parametrize(
    "files",
    [
        pytest.param({"p.py": "W = int(open(f'TOP/w{1}').read())\nrun = lambda seed: W"}, id="at import", marks=slow),
        pytest.param({"sweep.toml": JUDGED, "a.sh": "k=1; cat ../w$k"}, id="under a judge"),
        pytest.param({"sweep.toml": COMMAND, "a.sh": "k=1; cat TOP/w$k"}, id="by an absolute path"),
        pytest.param({"sweep.toml": JUDGED, "a.sh": "k=1; cat TOP/w$k"}, id="both", marks=slow),
        pytest.param({"sweep.toml": COMMAND, "a.sh": "cat $STORE/w1"}, id="through a variable", marks=slow),
        pytest.param({"sweep.toml": COMMAND, "a.sh": "cat $(cat where)", "where": "TOP/w1"}, id="listed", marks=slow),
        pytest.param({"sweep.toml": COMMAND.replace("a.sh", "a.sh TOP/w1"), "a.sh": "cat $1"}, id="named", marks=slow),
    ],
)
def test_a_version_is_not_played_with_changed_outside_data(empty_desk, monkeypatch, files):
    desk = empty_desk
    top = str(desk.path.parent)
    monkeypatch.setenv("STORE", top)
    desk.write({"sweep.toml": FUNCTION, "judge.sh": 'echo "Score = $($1)"', "../w1": "1"})
    desk.write({name: text.replace("TOP", top) for name, text in files.items()})
    desk.go()
    assert against("p-1") == 0
    desk.write({"../w1": "5"})
    assert_refused("w1")
    assert desk.go("--reuse")["policies"][0]["mean"] == 5
    assert (means()[0], means()[-1]) == (5, 1)
    (desk.path.parent / "w1").unlink()
    with pytest.raises(PairsweepError, match="w1"):
        against("p-1")


@pytest.mark.parametrize(
    "files",
    [
        pytest.param({"p.py": "W = int(open(f'TOP/w{1}').read())\nrun = lambda seed: W"}, id="at import"),
        pytest.param({"sweep.toml": JUDGED, "a.sh": "k=1; cat TOP/w$k"}, id="under a judge"),
    ],
)
def test_a_version_does_not_reach_past_its_own_copy(empty_desk, files):
    desk = empty_desk
    desk.write({"sweep.toml": FUNCTION, "judge.sh": 'echo "Score = $($1)"', "w1": "1"})
    desk.write({name: text.replace("TOP", str(desk.path)) for name, text in files.items()})
    desk.go()
    desk.write({"w1": "5"})
    assert_refused("w1")


def test_a_file_that_a_solver_may_have_looked_for_in_vain_makes_another_version(empty_desk):
    empty_desk.write(policy("$(k=1; cat w$k || echo 1)"))
    empty_desk.go()
    empty_desk.write({"w1": "5"})
    empty_desk.go()
    assert means() == [5, 1]
    assert_refused("w1")


@slow
def test_a_file_that_a_function_did_not_find_stays_hidden_from_it(empty_desk):
    empty_desk.write(policy('int(open(f"w{1}").read()) if os.path.exists(f"w{1}") else 1'))
    empty_desk.go()
    empty_desk.write({"w1": "5"})
    assert against("p-1") == 4
    assert means() == [5, 1]


@slow
def test_a_version_that_opens_its_input_by_name_gets_todays(desk):
    desk.write({"new.sh": 'read n m < in/000$PAIRSWEEP_SEED.txt; echo "Score = $n"'})
    desk.commit()
    desk.go("-n4")
    desk.write({"in/0003.txt": "70 1"})
    assert pairsweep.run(against="p-1", n=4, workers=1, quiet=True).comparison.mean_diff == 0
    with pytest.raises(PairsweepError, match=r"older copy of .*0003\.txt"):
        pairsweep.run(against="HEAD", n=4, workers=1, quiet=True)


def test_edited_data_is_marked_whatever_its_name(empty_desk):
    desk = empty_desk
    desk.write(policy("$(k=1; cat w$k)") | {"w1": "1\n"})
    desk.commit()
    desk.go()
    desk.write({"w1": "5\n"})
    assert against("HEAD") == 4
    assert [(one.mean, one.edited) for one in pairsweep.standings().versions] == [(5, True), (1, False)]
    for path in (desk.path / ".pairsweep/history").glob("*.json"):
        path.unlink()
    assert [(one.mean, one.edited) for one in pairsweep.standings().versions] == [(5, True), (1, False)]


def test_a_source_that_is_edited_during_the_build_is_not_kept_for_the_older_executable(empty_desk):
    desk = empty_desk
    # The first build ends as a user's edit is saved.
    build = "cp a.sh solver; sleep 0.02; if rmdir ../once; then echo echo 5 | tee a.sh; fi"
    desk.write({"build.sh": build, "a.sh": "echo 1"})
    desk.write({"sweep.toml": COMMAND.replace("sh a.sh", "sh solver") + '\npolicies.a.build = "sh build.sh"'})
    (desk.path.parent / "once").mkdir()
    desk.go()
    desk.cli("restore", "--to", "../kept")
    assert (desk.path.parent / "kept/a.sh").read_text() == "echo 5\n"
    assert means() == [5]


@slow
@pytest.mark.parametrize(("existing", "totals"), [({}, (1, 2)), ({"all.c": ""}, (3, 4))])
def test_a_source_that_the_build_writes_costs_more_builds_only_once(empty_desk, existing, totals):
    desk = empty_desk
    desk.write(existing)
    desk.write({"build.sh": "echo >> ../builds; sleep 0.02; cat a.sh > all.c; cp all.c solver", "a.sh": "echo 1"})
    desk.write({"sweep.toml": COMMAND.replace("sh a.sh", "sh solver") + '\npolicies.a.build = "sh build.sh"'})
    for builds in totals:
        desk.go()
        assert len((desk.path.parent / "builds").read_text()) == builds


@slow
def test_outside_data_that_is_edited_during_a_run_stops_it(empty_desk):
    top = empty_desk.path.parent
    solver = f"k=1; cat {top}/w$k; if [ $PAIRSWEEP_SEED = 2 ]; then sleep 0.02; echo 5 > {top}/w$k; fi"
    empty_desk.write({"sweep.toml": COMMAND, "a.sh": solver, "../w1": "1"})
    with pytest.raises(PairsweepError, match="w1 changed after the run began"):
        empty_desk.go()


@slow
def test_a_version_is_not_played_with_other_checkpoints(empty_desk):
    desk = empty_desk
    loader = "def run(path):\n    weight = int(open(path).read())\n    return lambda seed: weight"
    desk.write({"sweep.toml": FUNCTION + '\npolicies.a.checkpoints = "models/{step}.txt"', "p.py": loader})
    desk.write({"models/1.txt": "1"})
    desk.go()
    assert against("p-1") == 0
    desk.write({"models/2.txt": "9"})
    assert_refused("models/2.txt")
    (desk.path / "models/2.txt").unlink()
    desk.write({"models/1.txt": "5"})
    assert_refused("models/1.txt")
    (desk.path / "models/1.txt").rename(desk.path / "models/0.txt")
    assert_refused("models/")
