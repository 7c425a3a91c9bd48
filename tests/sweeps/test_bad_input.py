"""Bad input gets one message and exit 2, before a run folder exists."""

import os
import sys

import pytest

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.freeze.freeze import Request, freeze

SWEEP = """\
baseline = "old"
seeds = 3
[policies.old]
rollout = "policy.py:run"
[policies.new]
rollout = "policy.py:tuned"
params = { c = 1 }
"""
FILES = {
    "policy.py": "VALUE = 1\ndef run(seed): return 1\ndef tuned(seed, c): return c",
    "broken.py": "import policy\nraise RuntimeError('no licence')",
    "typo.py": "def run(seed:",
    "quits.py": "import os\nos._exit(7)",
}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("params", "parms", 'policies.new: unknown key "parms". Did you mean "params"?'),
        ("baseline", "Baseline", 'unknown key "Baseline". Did you mean "baseline"?'),
        ('"old"', '"olde"', 'baseline: no policy "olde". Did you mean "old"?'),
        ("seeds = 3", "", '"seeds" is missing'),
        ("seeds = 3", "seeds = 0", "seeds: there must be at least 1 seed"),
        ("seeds = 3", "seeds = []", "at least 1 seed"),
        ("seeds = 3", "seeds = true", "valid integer"),
        ("seeds = 3", "seeds = [1, 2, 1]", "seed 1 is listed twice"),
        ("seeds = 3", "seeds = [-1]", "greater than or equal to 0"),
        ("seeds = 3", "seeds = 10_000_000_000", "less than or equal to 1000000000"),
        ("seeds = 3", "seeds = { start = 4611686018427387902, count = 5 }", "less than 2^62"),
        ("seeds = 3", "seeds.holdout = 3", 'no seed set "tuning"'),
        ("seeds = 3", 'seeds = 3\nbudgets = ["50"]', '"50" has no unit'),
        ("seeds = 3", "seeds = 3\nbudgets = [50]", '"50" has no unit'),
        ("seeds = 3", 'seeds = 3\nbudgets = ["1s", "1000ms"]', "listed twice"),
        ("seeds = 3", 'seeds = 3\nbudgets = ["2s"]\ndeadline = "1s"', "longer than the deadline"),
        ("seeds = 3", "seeds = 3\ndeadline = 2", 'deadline: "2" has no unit'),
        ("seeds = 3", 'seeds = 3\nobjective = "most"', "'max' or 'min', not 'most'"),
        ("seeds = 3", 'seeds = 3\n[problem]\ngym = "X"', 'problem: unknown key "gym"'),
        ("{ c = 1 }", '{ c = 1 }\ndeadline = "1s"', '"deadline" belongs at the top'),
        ("{ c = 1 }", "{ c = 2020-01-01 }", "only text, numbers"),
        ("{ c = 1 }", "{ k = 1 }", "policies.new: cannot call policy.py:tuned(seed, c)"),
        ("{ c = 1 }", "{ c = 1", "not valid TOML"),
        ('"old"', "“old”", r"(at line 1, column 12): baseline = \u201cold\u201d"),
        ("[policies.old]\nrollout", "[problem]\ndiscount = 0.9\n[policies.old]\ncommand", "no steps to discount"),
        ("rollout", "agent", "an agent needs [problem]"),
        ("policy.py:run", "policy.py", "names no function"),
        ("policy.py:run", "absent.py:run", "policies.old: there is no file absent.py"),
        ("policy.py:run", "policy.py:runn", 'policy.py has no "runn". Did you mean "run"?'),
        ("policy.py:run", "policy.py:VALUE", "is not a function"),
        ("policy.py:run", "broken.py:run", "raise RuntimeError('no licence')"),
        ("policy.py:run", "typo.py:run", "SyntaxError"),
        ("policy.py:run", "quits.py:run", "exited with status 7"),
    ],
)
def test_a_mistake_is_named(project, old, new, message):
    project.write(FILES | {"sweep.toml": SWEEP.replace(old, new)})
    with pytest.raises(BadInput) as error:
        freeze(Request.from_file(project.path / "sweep.toml"))
    assert message in str(error.value) and "sweep.toml: " in str(error.value)
    assert "sources.py" not in str(error.value)


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["run", "absent.toml"], "no such file"),
        (["run", "--workers", "0"], "--workers"),
        (["run", "--out", "policy.py"], "not an empty folder"),
        (["run", "--out", "policy.py/run"], "cannot write"),
        (["compare", "policy.py:run", "broken.py:run"], "no licence"),
        (["compare", "policy.py:run", "policy.py:run", "-n", "0"], "at least 1 seed"),
        (["resume", "."], "is not a run"),
        (["report", "absent"], "is not a run"),
    ],
)
def test_the_command_exits_with_2_and_leaves_nothing(project, args, message):
    project.write(FILES | {"sweep.toml": SWEEP})
    done = project.cli(*args, status=2)
    assert message in done.stderr and not done.stdout
    assert {path.name for path in project.path.iterdir()} == {*FILES, "sweep.toml"}


def test_a_sweep_as_people_save_it_gives_the_same_plan(project):
    text = 'objective = "min"\ndeadline = "2s"\n' + SWEEP
    saved = "\ufeff# 실험\n" + text.replace('"min"', '"Min "').replace('"2s"', '" 2 S"').replace(" = ", "\t=  ")
    project.write(FILES | {"clean.toml": text})
    (project.path / "saved.toml").write_bytes(saved.replace("\n", " \r\n").encode())
    clean, other = (freeze(Request.from_file(project.path / name)).plan for name in ("clean.toml", "saved.toml"))
    assert (other.tasks.lanes, other.sweep.objective) == (clean.tasks.lanes, "min")
    (project.path / "saved.toml").write_text(text, encoding="utf-16")
    with pytest.raises(BadInput, match="not UTF-8"):
        Request.from_file(project.path / "saved.toml")


def test_what_is_too_large_is_refused_before_it_is_read_or_expanded(project):
    values = list(range(100))
    grid = f'rollout = "policy.py:run"\ngrid = {{ a = {values}, b = {values} }}\n'
    project.write(FILES | {"sweep.toml": SWEEP + "".join(f"[policies.g{i}]\n{grid}" for i in range(100))})
    with pytest.raises(BadInput, match="grids come to 1,000,002"):
        freeze(Request.from_file(project.path))
    project.write({"sweep.toml": SWEEP + '[policies.big]\ncommand = "./big"', "big": "\x7fELF"})
    os.truncate(project.path / "big", 6 * 10**8)  # sparse
    (project.path / "big").chmod(0o755)
    with pytest.raises(BadInput, match="600 MB"):
        freeze(Request.from_file(project.path))
    (project.path / "big").unlink()


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name themselves")
def test_a_folder_named_in_another_encoding_is_refused(project):
    folder = os.fsdecode(b"caf\xe9")
    project.write({"sweep.toml": SWEEP, f"{folder}/sweep.toml": SWEEP, f"{folder}/policy.py": FILES["policy.py"]})
    with pytest.raises(BadInput, match=r"caf\\xe9.* is not UTF-8"):
        freeze(Request.from_file(project.path / folder))
    assert "is not UTF-8" in project.cli("run", "--out", f"{folder}/run", status=2).stderr


def test_a_closed_stdin_does_no_harm(project):
    project.write(FILES | {"sweep.toml": SWEEP})
    assert project.json("run", "--no-ray", preexec_fn=lambda: os.close(0))["complete"]
