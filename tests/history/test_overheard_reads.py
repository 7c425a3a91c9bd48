"""An earlier version's child reads its own copy of a file, while today's policy reads today's on another worker."""

import pytest
from project import needs_tracing

import pairsweep
from pairsweep.orchestrator.errors import PairsweepError

pytestmark = needs_tracing

SWEEP = 'baseline = "a"\nseeds = 12\nray = false\npolicies.a.rollout = "p.py:run"'
POLICY = """
    import subprocess
    run = lambda seed: int(subprocess.check_output(["sh", "-c", "sleep 0.02; cat FOLDER/w$0", "1"]))
"""


@pytest.fixture
def desk(empty_desk):
    empty_desk.write({"sweep.toml": SWEEP, "p.py": POLICY.replace("FOLDER", "."), "w1": "1"})
    return empty_desk


def against(version, workers):
    return pairsweep.run(against=version, workers=workers, quiet=True).comparison.mean_diff


def test_a_version_is_not_refused_for_what_another_worker_reads(desk):
    desk.go()
    desk.write({"w1": "5"})
    assert against("p-1", workers=2) == 4


@pytest.mark.parametrize("workers", [pytest.param(1, marks=pytest.mark.slow), 2])
def test_a_revision_is_kept_with_the_data_that_its_child_read(desk, workers):
    desk.commit()
    desk.write({"w1": "5"})
    assert against("HEAD", workers) == 4
    assert against("p-1:HEAD", workers) == 4


@pytest.mark.slow
def test_a_child_that_reaches_past_its_copy_is_still_refused(desk):
    desk.write({"p.py": POLICY.replace("FOLDER", str(desk.path))})
    desk.go()
    desk.write({"w1": "5"})
    with pytest.raises(PairsweepError, match=r"p-1 cannot be played again: .*w1"):
        against("p-1", workers=2)


@pytest.mark.slow
@pytest.mark.parametrize("reading", ["open(f'w{1}').read()", "__import__('os').popen('k=1; cat w$k').read()"])
def test_what_two_versions_read_as_they_load_is_kept_apart(desk, reading):
    desk.write({"p.py": f"W = int({reading})\nrun = lambda seed: W"})
    desk.commit()
    desk.write({"w1": "5"})
    assert against("HEAD", workers=2) == 4
    assert against("p-1:HEAD", workers=2) == 4
    desk.write({"w1": "7"})
    assert against("p-1", workers=2) == 2


@pytest.mark.slow
def test_an_excluded_file_may_change_in_a_revisions_folder_too(desk):
    policy = """
        import subprocess
        script = "cat logs/a >/dev/null; [ $0 -lt 6 ] || echo >>logs/a; sleep 0.02; cat w1"
        run = lambda seed: int(subprocess.check_output(["sh", "-c", script, str(seed)]))
    """
    desk.write({"sweep.toml": f'exclude = ["logs/a"]\n{SWEEP}', "p.py": policy, "logs/a": "begun"})
    desk.commit()
    desk.write({"w1": "5"})
    assert against("HEAD", workers=1) == 4
