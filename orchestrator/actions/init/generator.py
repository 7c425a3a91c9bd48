"""Checking that the generator which `init` found makes this problem's inputs."""

import os
import subprocess
import tempfile
from pathlib import Path

from pairsweep.orchestrator.actions.init.contest import Contest
from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.freeze.programs.builds import build
from pairsweep.orchestrator.notices import notice
from pairsweep.workers.spec import words

_SECONDS = 60


def drop_wrong_generator(contest: Contest, folder: Path) -> None:
    """Leave the generator out unless it reproduces the first, middle and last of the inputs that exist."""
    problem = contest.problem
    if not (problem.get("generator") and problem.get("input")):
        return
    inputs = {seed: folder / words.fill(problem["input"], {"seed": seed}) for seed in contest.seeds}
    seeds = [seed for seed, path in inputs.items() if path.is_file()]
    if not seeds:
        return
    try:
        build(contest.generator_build or problem["build"], folder, "the generator, to check it")
        for seed in sorted({seeds[0], seeds[len(seeds) // 2], seeds[-1]}):
            # Whoever saved the inputs may have changed their line ends.
            if _generated(problem["generator"], seed, folder).split() != inputs[seed].read_bytes().split():
                raise BadInput(f"On seed {seed} it does not reproduce {os.path.relpath(inputs[seed], folder)}.")
    except (BadInput, OSError, subprocess.SubprocessError) as error:
        notice(
            f"The sweep leaves out `{problem.pop('generator')}`. {error}\n"
            "A holdout needs more input files, or a generator under [problem] with the arguments that made these."
        )
        problem["build"] = [step for step in problem["build"] if step not in contest.generator_build]


def _generated(line: str, seed: int, folder: Path) -> bytes:
    """What a generator makes, in a folder where it cannot replace the user's inputs."""
    with tempfile.TemporaryDirectory() as scratch:
        seeds = Path(scratch, "seeds.txt")
        seeds.write_text(f"{seed}\n")
        filled = (words.fill(word, {"seeds": str(seeds)}) for word in words.split(line))
        command = [str(folder.absolute() / word) if (folder / word).is_file() else word for word in filled]
        done = subprocess.run(
            command, cwd=scratch, stdin=subprocess.DEVNULL, capture_output=True, timeout=_SECONDS, check=True
        )
        written = Path(scratch, "in/0000.txt")
        return written.read_bytes() if written.is_file() else done.stdout
