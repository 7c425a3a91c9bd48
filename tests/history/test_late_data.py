"""A file at an absolute path that changes before its first read is data. One that rollouts rewrite is an output."""

import sys

import pytest

import pairsweep
from pairsweep.orchestrator.errors import PairsweepError

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs inotify")
slow = pytest.mark.slow
SWEEP = 'baseline = "a"\nseeds = 8\nray = false\npolicies.a.command = "sh a.sh"\n'
# Stands for the user's editor. It returns once the clock of files has moved on.
WAIT = "import os, sys, time\nwhile time.clock_gettime_ns(5) <= os.stat(sys.argv[1]).st_ctime_ns: pass"
EDIT = f"edit() {{ echo $1 > TOP/w1; {sys.executable} -S -c '{WAIT}' TOP/w1; }}\n"


def write(desk, files):
    desk.write({name: text.replace("TOP", str(desk.path.parent / "store")) for name, text in files.items()})


def means():
    return [one.mean for one in pairsweep.standings().versions]


@pytest.mark.parametrize(
    "reading",
    [
        pytest.param("[ $PAIRSWEEP_SEED = 7 ] && cat TOP/w$k || echo 5", id="by one later rollout"),
        pytest.param("cat TOP/w$k", id="by every rollout", marks=slow),
    ],
)
def test_a_file_that_is_saved_as_a_run_begins_is_part_of_the_version(empty_desk, reading):
    desk = empty_desk
    once = 'if mkdir "$CALLS" 2>/dev/null; then edit 5; fi\n'
    write(desk, {"sweep.toml": SWEEP, "a.sh": f"{EDIT}{once}k=1; {reading}", "../store/w1": "1"})
    desk.go()
    write(desk, {"../store/w1": "13"})
    with pytest.raises(PairsweepError, match=r"p-1 cannot be played again: .*w1"):
        pairsweep.run(against="p-1", workers=1, quiet=True)
    assert "Nothing to reuse" in desk.cli("run", "-j1", "--reuse").output
    assert means()[1:] == [5]


def test_a_rollout_that_read_a_file_just_before_it_was_saved_leaves_no_row_of_the_old_version(empty_desk):
    once = 'if mkdir "$CALLS" 2>/dev/null; then edit 5; fi'
    write(empty_desk, {"sweep.toml": SWEEP, "a.sh": f"{EDIT}k=1; cat TOP/w$k; {once}", "../store/w1": "1"})
    assert empty_desk.go()["policies"][0]["mean"] == 5


@slow
def test_a_file_that_changes_again_is_an_output_and_stops_no_run(empty_desk):
    solver = EDIT + "case $PAIRSWEEP_SEED in 0|5) edit 1$PAIRSWEEP_SEED;; *) k=1; cat TOP/w$k >&2;; esac; echo 3"
    write(empty_desk, {"sweep.toml": SWEEP, "a.sh": solver, "../store/w1": "1"})
    assert empty_desk.go()["policies"][0]["mean"] == 3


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
