import pytest

from pairsweep.orchestrator.sweep.editing import add_seeds
from pairsweep.orchestrator.sweep.load import load_sweep

HEAD, TAIL = '# first\nbaseline = "a"  # second\n', '\n# third\n[policies.a]\nrollout = "a.py:run"  # fourth\n'


def test_failed_and_worst_seeds_become_cases_but_holdout_seeds_do_not(study):
    study.write({"new.py": "import old\nrun = lambda seed: old.run(seed) + 1 / (seed % 1000 - 7) - 50 * (seed == 20)"})
    study.go("run", "--out", "run")
    study.cli("adversarial", "run", "--worst", 2)
    assert load_sweep(study.path / "sweep.toml").seeds["adversarial"].values == [7, 20, 6]
    report = study.go("run", "--seeds", "adversarial")
    assert [case["seed"] for case in report["cases"]] == [7, 20, 6]
    assert report["comparisons"][0]["verdict"] == "withheld"

    study.go("run", "--seeds", "holdout", "--out", "held")
    before = (study.path / "sweep.toml").read_bytes()
    assert "Retire it" in study.refusal("adversarial", "held")
    assert (study.path / "sweep.toml").read_bytes() == before


@pytest.mark.parametrize("newline, mark", [("\n", ""), ("\r\n", "\ufeff")], ids=["unix", "windows"])
@pytest.mark.parametrize(
    "seeds, before",
    [
        ("seeds = 200  # mine\nmargin = 1\n", []),
        ("seeds = [1, 2]  # mine\n", []),
        ("seeds = { start = 5, count = 9 }  # mine\n", []),
        ("seeds.count = 9  # mine\n", []),
        ("[seeds]\ncount = 9  # mine\n", []),
        ("seeds = { tuning = 9 }  # mine\n", []),
        ("seeds.tuning = 9  # mine\nseeds.stress = 99\nmargin = 1\n", []),
        ("[seeds.tuning]\ncount = 9  # mine\n", []),
        ("[seeds]\nadversarial = [\n  3,  # mine\n  8,\n]\n", [3, 8]),
        ("[seeds]\nadversarial = []  # mine\n", []),
        ("[seeds.adversarial]\nseeds = [3]  # mine\n", [3]),
        ("[seeds]\nadversarial = { start = 2, count = 2 }  # mine\n", [2, 3]),
    ],
)
def test_adding_seeds_keeps_the_rest_of_the_file(tmp_path, seeds, before, newline, mark):
    path = tmp_path / "sweep.toml"
    path.write_bytes((mark + HEAD + seeds + TAIL).replace("\n", newline).encode())
    path.chmod(0o640)
    add_seeds(path, [70, 3], {})
    assert load_sweep(path).seeds["adversarial"].values == list(dict.fromkeys([*before, 70, 3]))
    text = path.read_bytes().decode()
    assert text.startswith(mark + HEAD.replace("\n", newline)) and TAIL.replace("\n", newline) in text
    assert "# mine" in text and text.count("\n") == text.count(newline)
    assert path.stat().st_mode & 0o777 == 0o640
    assert add_seeds(path, [70], {}) == []
