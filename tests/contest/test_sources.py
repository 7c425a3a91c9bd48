"""Which files a policy is made of."""

import os

import pytest

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.freeze.programs.sources import policy_sources
from pairsweep.workers.spec.job import Policy

FILES = {
    "main.cpp": '#include <vector>\n#include "lib/beam.h"\n#include <shared.hpp>',
    "lib/beam.h": '#include "table.inc"',
    "lib/table.inc": "1, 2",
    "include/shared.hpp": "",
    "scratch.cpp": "",
    "build.sh": "# see NOTES.md\ng++ -Iinclude main.cpp -o a.out > build.log",
    "build.log": "",
    "NOTES.md": "",
    "a.out": "\0",
    "rust/Cargo.toml": "",
    "rust/src/main.rs": 'mod beam; const T: &str = include_str!("../table.txt");',
    "rust/src/beam.rs": "",
    "rust/table.txt": "",
    "rust/target/CACHEDIR.TAG": "",
    "rust/target/made.rs": "",
    "p.py": "import part",
    "part.py": "",
}
CPP = {"main.cpp", "lib/beam.h", "lib/table.inc", "include/shared.hpp"}
RUST = {"rust/Cargo.toml", "rust/src/main.rs", "rust/src/beam.rs", "rust/table.txt"}


@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        (Policy("a", "command", "./a.out", build=("g++ -I include main.cpp",)), CPP),
        (Policy("a", "command", "./a.out", build=("sh build.sh",)), CPP | {"build.sh"}),
        (Policy("a", "command", "./a.out", build=("cd rust && cargo build",)), RUST),
        (Policy("a", "command", "./a.out"), {"a.out"}),
        (Policy("a", "command", "python3 p.py {seed}"), {"p.py", "part.py"}),
        (Policy("a", "rollout", "p.py:run"), {"p.py", "part.py"}),
        (Policy("a", "rollout", "p:run"), {"p.py", "part.py"}),
    ],
)
def test_sources_are_what_the_build_and_the_target_lead_to(project, policy, expected):
    project.write(FILES)
    assert {os.path.relpath(path, project.path) for path in policy_sources(policy, project.path)} == expected


def test_a_copy_of_a_crate_inside_it_is_no_source_but_another_crate_is(project):
    crate = {"Cargo.toml": '[package]\nname = "solver"', "src/main.rs": ""}
    library = {"beam/Cargo.toml": '[package]\nname = "beam"', "beam/src/lib.rs": ""}
    project.write(crate | library | {f"best/{name}": text for name, text in crate.items()})
    found = policy_sources(Policy("a", "command", "./solver", build=("cargo build",)), project.path)
    assert {os.path.relpath(path, project.path) for path in found} == {*crate, "beam/src/lib.rs"}


def test_a_huge_script_is_refused_unread(project):
    project.write({"solver.sh": "#!/bin/sh\n"})
    os.truncate(project.path / "solver.sh", 10**11)
    with pytest.raises(BadInput, match="come to 100,000 MB"):
        policy_sources(Policy("a", "command", "./solver.sh"), project.path)
