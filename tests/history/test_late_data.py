"""A file at an absolute path that somebody saves during a run stops it. One that rollouts write is an output."""

import pytest
from project import needs_tracing

import pairsweep
from pairsweep.orchestrator.errors import PairsweepError

pytestmark = needs_tracing
slow = pytest.mark.slow
SWEEP = 'baseline = "a"\nseeds = 8\nray = false\npolicies.a.command = "sh a.sh"\n'
# The clock of files moves in steps of a few milliseconds.
EDIT = 'if mkdir "$CALLS" 2>/dev/null; then USER "sleep 0.02; echo 5 > TOP/w1"; fi'


def write(desk, files):
    desk.write({name: text.replace("TOP", str(desk.path.parent / "store")) for name, text in files.items()})


def means():
    return [one.mean for one in pairsweep.standings().versions]


@pytest.mark.parametrize(
    "solver",
    [
        pytest.param(f"{EDIT}; [ $PAIRSWEEP_SEED = 7 ] && cat TOP/w$k || echo 5", id="before its first read"),
        pytest.param(f"cat TOP/w$k; {EDIT}", id="just after it"),
    ],
)
def test_a_file_that_is_saved_as_a_run_begins_leaves_no_row_of_the_old_version(empty_desk, solver):
    desk = empty_desk
    write(desk, {"sweep.toml": SWEEP, "a.sh": "k=1; " + solver.replace("USER", desk.user()), "../store/w1": "1"})
    with pytest.raises(PairsweepError, match="w1 changed after the run began"):
        desk.go()
    assert desk.json("resume")["policies"][0]["mean"] == 5
    write(desk, {"../store/w1": "13"})
    assert "Nothing to reuse" in desk.cli("run", "-j1", "--reuse").output


@pytest.mark.parametrize("use", ["echo 1 >> TOP/w1; cat TOP/w1", "cat TOP/w1; echo 1 > TOP/new; mv TOP/new TOP/w1"])
def test_a_solver_that_keeps_state_in_a_file_stops_no_run_and_is_never_reused(empty_desk, use):
    write(empty_desk, {"sweep.toml": SWEEP, "a.sh": f"({use}) >/dev/null; echo 3", "../store/w1": "1"})
    assert empty_desk.go()["policies"][0]["mean"] == 3
    assert "Nothing to reuse" in empty_desk.cli("run", "-j1", "--reuse").output


@slow
@pytest.mark.parametrize("workers", [1, 2])
def test_answers_that_a_scorer_reads_are_not_its_problems_data(empty_desk, workers):
    desk = empty_desk
    write(desk, {"sweep.toml": SWEEP + 'problem.scorer = "sh s.sh"', "s.sh": "cat TOP/out$PAIRSWEEP_SEED"})
    write(desk, {"../store/keep": ""})
    for answer in "12":
        write(desk, {"a.sh": f"echo {answer} > TOP/out$PAIRSWEEP_SEED"})
        desk.json("run", "-j", workers, "-n", 40)
    assert means() == [2, 1]
