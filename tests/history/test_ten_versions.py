"""A day in a pahcer project: ten versions, their standings, and the best one brought back."""

import shutil
from typing import NamedTuple

import numpy as np
import pytest

CONFIG = r"""
[general]
version = "0.3.1"
[problem]
problem_name = "ahc000"
objective = "Min"
score_regex = '(?m)^\s*Score\s*=\s*(?P<score>\d+)\s*$'
[test]
start_seed = 0
end_seed = 20
threads = 0
out_dir = "./pahcer"
[[test.compile_steps]]
{compile}
[[test.test_steps]]
program = "{program}"
args = []
stdin = "./tools/in/{{SEED04}}.txt"
stdout = "./tools/out/{{SEED04}}.txt"
[[test.test_steps]]
program = "sh"
args = ["vis.sh", "./in/{{SEED04}}.txt", "./out/{{SEED04}}.txt"]
current_dir = "./tools"
"""


class Language(NamedTuple):
    compile: str
    program: str
    files: dict[str, str]
    # The file that each version edits, and its text.
    part: str
    text: str


# With debugging information, a commit's build differs from the working tree's of the same sources.
C = Language(
    'program = "cc"\nargs = ["-g", "main.c"]',
    "./a.out",
    {"main.c": '#include <stdio.h>\n#include "part.h"\nint main() { int n; scanf("%d", &n); printf("%d", COST); }'},
    "part.h",
    "#define K {}\n#define COST (K == 4 && n == 3 ? 0 : 50 + (K - 7) * (K - 7) * 3 + n * K % 11)",
)
RUST = Language(
    'program = "cargo"\nargs = ["build", "--release", "--offline"]',
    "./target/release/solver",
    {
        "Cargo.toml": '[package]\nname = "solver"\nversion = "0.1.0"\nedition = "2021"',
        "src/main.rs": """
            mod part;
            fn main() {
                let n: i64 = std::io::stdin().lines().next().unwrap().unwrap().parse().unwrap();
                let k = part::K;
                print!("{}", if k == 4 && n == 3 { 0 } else { 50 + (k - 7) * (k - 7) * 3 + n * k % 11 });
            }
        """,
    },
    "src/part.rs",
    "pub const K: i64 = {};",
)


def needs(tool):
    return pytest.mark.skipif(not shutil.which(tool), reason=f"needs {tool}")


def pahcers_relative_scores():
    """Best / score, and 0 for a failed case, averaged over the seeds."""
    k, n = np.ogrid[:11, :20]
    costs = (50 + (k - 7) ** 2 * 3 + n * k % 11).astype(float)
    costs[4, 3] = np.inf
    return (costs.min(axis=0) / costs).mean(axis=1)


@pytest.mark.parametrize(
    "language",
    [
        pytest.param(C, marks=needs("cc"), id="c"),
        pytest.param(RUST, marks=[needs("cargo"), pytest.mark.slow], id="rust"),
    ],
)
def test_ten_versions_are_ranked_and_the_best_uncommitted_one_is_confirmed(empty_desk, language):
    desk = empty_desk
    desk.write(language.files | {f"tools/in/{seed:04}.txt": str(seed) for seed in range(40)})
    desk.write(
        {
            "pahcer_config.toml": CONFIG.format(compile=language.compile, program=language.program),
            "tools/vis.sh": 'echo "Score = $(cat $2)"',
            language.part: language.text.format(0),
            ".gitignore": "a.out\ntarget\nbest",
        }
    )
    desk.commit()
    desk.cli("init", "--time-limit", "60s")
    sweep = (desk.path / "sweep.toml").read_text()
    commits = {}
    for k in range(1, 11):
        desk.write({language.part: language.text.format(k)})
        desk.go("-m", f"K = {k}", "--reuse")
        if k in (2, 9):
            commits[k] = desk.commit()
    assert (desk.path / "sweep.toml").read_text() == sweep

    versions = desk.json("standings")["versions"]
    by_k = {int((one["note"] or "0").removeprefix("K = ")): one for one in versions}
    assert len(versions) == 11
    assert [by_k[k]["relative"] for k in range(11)] == pytest.approx(pahcers_relative_scores())
    assert [k for k in by_k if by_k[k]["failed"]] == [4]
    assert (by_k[2]["commit"], by_k[2]["edited"]) == (commits[2], False)
    best = versions[0]
    assert (best["note"], best["commit"], best["edited"]) == ("K = 7", commits[2], True)

    assert "pairsweep restore" in desk.refusal("confirm", best["name"])
    desk.cli("restore", best["name"], "--to", "best")
    shutil.copytree(desk.path / "best", desk.path, dirs_exist_ok=True, copy_function=shutil.copy)
    confirmed = desk.json("confirm", best["name"], "-j1")
    assert (confirmed["holdout"], confirmed["comparisons"][0]["verdict"]) == ("fresh", "better")
