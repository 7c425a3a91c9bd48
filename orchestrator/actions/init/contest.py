"""What `init` learns about a contest, and the sweep file that it makes of it."""

import shlex
import tomllib
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tomlkit


@dataclass
class Contest:
    origin: str
    objective: str | None = None
    seeds: range = range(100)
    # Keys of [problem], and of each policy.
    problem: dict[str, Any] = field(default_factory=dict)
    command: str = ""
    build: list[str] = field(default_factory=list)
    # The steps of [problem] that only its generator needs.
    generator_build: list[str] = field(default_factory=list)


def in_folder(folder: str, words: list[str]) -> str:
    """A build step."""
    return shlex.join(words) if folder == "." else f"cd {shlex.quote(folder)} && {shlex.join(words)}"


def command_line(words: list[str]) -> str:
    """Like `shlex.join`, but a placeholder needs no quotes."""
    plain = str.maketrans("{}", "__")
    return " ".join(w if shlex.quote(w.translate(plain)) == w.translate(plain) else shlex.quote(w) for w in words)


def cargo_binary(folder: Path) -> str | None:
    """The name of what `cargo run` runs there."""
    with suppress(OSError, ValueError, LookupError):
        manifest = tomllib.loads((folder / "Cargo.toml").read_text(encoding="utf-8-sig"))
        names = [target["name"] for target in manifest.get("bin", [])] or [p.stem for p in folder.glob("src/bin/*.rs")]
        is_default = len(names) != 1 or ((folder / "src/main.rs").exists() and "bin" not in manifest)
        return manifest["package"].get("default-run") or (manifest["package"]["name"] if is_default else names[0])
    return None


_COMMENTS = {
    "generator": "Makes the inputs that have no file",
    "scorer": "A score of 0 or -1 means an invalid answer",
    "judge": "{command} is the solver. A score of -1 means an invalid answer, as does 0 except on Topcoder",
    "invalid_scores": "The solver prints its own score, and these count as failures",
    "build": "Runs before each sweep",
}


def _toml(value: Any) -> str:
    if isinstance(value, str):
        # A literal string keeps a regular expression's backslashes readable.
        literal = "\\" in value and "'" not in value and value.isprintable()
        return tomlkit.string(value, literal=literal).as_string()
    item = tomlkit.item(value)
    if isinstance(value, list) and len(value) > 1 and isinstance(value[0], str):
        item.multiline(True)
    return item.as_string()


def sweep_text(contest: Contest, time_limit: str, has_commits: bool) -> str:
    problem = [
        f"{f'# {_COMMENTS[key]}.{chr(10)}' if key in _COMMENTS else ''}{key} = {_toml(value)}"
        for key, value in contest.problem.items()
        if value
    ]
    solver = [*([f"build = {_toml(contest.build)}"] if contest.build else []), f"command = {_toml(contest.command)}"]
    previous = [
        "[policies.previous]",
        '# "auto" is the last commit in which the solver differs from the working tree. A tag or a commit works too.',
        'rev = "auto"',
        *solver,
    ]
    if not has_commits:
        previous = [
            '# Once the solver is committed to git, uncomment this table and set baseline = "previous".',
            *(f"# {line}".replace("# # ", "# ") for line in "\n".join(previous).splitlines()),
        ]
    settings = {
        f"objective = {_toml(contest.objective)}": "",
        f'baseline = "{"previous" if has_commits else "current"}"': "",
        'scale = "relative"': 'so that large cases do not decide everything; or "absolute"',
        f"deadline = {_toml(time_limit)}": "the contest's time limit",
        '# memory_limit = "1024MiB"': "",
        "# reuse = true": "play only what no earlier run has played",
        "ray = false": "starts faster; --ray auto still uses a cluster",
    }
    start = contest.seeds.start
    count = len(contest.seeds)
    lines = [
        f"# Made from {contest.origin}. `pairsweep run` runs it.",
        *(f"{setting:<23} # {comment}" if comment else setting for setting, comment in settings.items()),
        f"\n[seeds]\ntuning = {{ start = {start}, count = {count} }}",
        "# Unseen seeds, for `pairsweep confirm RUN` before you submit.",
        f"# holdout = {{ start = {start + max(count, 1000)}, count = {count} }}",
        "\n[problem]",
        *problem,
        "# Names for the values on an input's first line, for --by and --where.",
        '# features = ["N", "M"]',
        "",
        *previous,
        "\n[policies.current]",
        *solver,
    ]
    return "\n".join(lines) + "\n"
