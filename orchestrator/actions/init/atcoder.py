"""A contest, from the `tools` folder that AtCoder hands out and the solver beside it."""

import os
import shlex
from itertools import count
from pathlib import Path

from pairsweep.orchestrator.actions.init.contest import Contest, cargo_binary
from pairsweep.orchestrator.errors import BadInput

_COMPILERS = {
    ".cpp": "g++ -std=c++20 -O2 -o a.out",
    ".cc": "g++ -std=c++20 -O2 -o a.out",
    ".rs": "rustc -O --edition 2021 -o a.out",
    ".go": "go build -o a.out",
}


def has_tools(folder: Path) -> bool:
    return any(find_tool(folder, name) for name in ("vis", "tester"))


def find_tool(folder: Path, name: str) -> tuple[str, list[str]] | None:
    """A tool's command, and the steps that build it."""
    if (folder / f"tools/src/bin/{name}.rs").is_file():
        return f"tools/target/release/{name}", [f"cd tools && cargo build --release --bin {name}"]
    if (folder / f"tools/{name}.cpp").is_file():
        return f"tools/{name}", [f"g++ -O2 -o tools/{name} tools/{name}.cpp"]
    if (folder / f"tools/{name}.py").is_file():
        return f"python3 tools/{name}.py", []
    paths = (f"tools/{name}", f"tools/target/release/{name}")
    return next(((path, []) for path in paths if (folder / path).is_file()), None)


def add_generator(contest: Contest, folder: Path) -> None:
    """AtCoder's own seeds.txt counts from 0, so file N is seed N. `confirm` needs seeds beyond the files."""
    if generator := find_tool(folder, "gen"):
        contest.problem["generator"] = f"{generator[0]} {{seeds}}"
        steps = contest.problem.pop("build", [])
        contest.generator_build = [step for step in generator[1] if step not in steps]
        contest.problem["build"] = steps + contest.generator_build


def read_tools(folder: Path, command: str | None) -> Contest:
    contest = Contest("the tools folder")
    inputs = next(seed for seed in count() if not (folder / f"tools/in/{seed:04}.txt").is_file())
    if inputs:
        contest.seeds = range(inputs)
        contest.problem["input"] = "tools/in/{seed:04}.txt"
    if tester := find_tool(folder, "tester"):
        contest.problem |= {"judge": f"{tester[0]} {{command}}", "build": tester[1]}
    elif vis := find_tool(folder, "vis"):
        contest.problem |= {"scorer": f"{vis[0]} {{input}} {{output}}", "build": vis[1]}
    add_generator(contest, folder)
    if not inputs and "generator" not in contest.problem:
        raise BadInput(f"{folder / 'tools'} has neither in/0000.txt nor a generator named gen.")
    contest.command, contest.build = (command, []) if command else _solver(folder)
    return contest


def _solver(folder: Path) -> tuple[str, list[str]]:
    if name := cargo_binary(folder):
        return shlex.quote(f"target/release/{name}"), [f"cargo build --release --bin {shlex.quote(name)}"]
    sources = [
        path for suffix in (*_COMPILERS, ".py") for base in ("", "src/") for path in folder.glob(f"{base}*{suffix}")
    ]
    chosen = [path for path in sources if path.stem.lower() == "main"] or (sources if len(sources) == 1 else [])
    if chosen:
        source = shlex.quote(os.path.relpath(chosen[0], folder))
        compiler = _COMPILERS.get(chosen[0].suffix)
        return ("./a.out", [f"{compiler} {source}"]) if compiler else (f"python3 {source}", [])
    raise BadInput(
        f"cannot tell which solver to run in {folder}. Name it main.cpp, main.py, main.rs or main.go, "
        "or pass --command './solver' and --build 'make'."
    )
