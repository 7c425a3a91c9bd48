"""Finding the files beside each checkpoint, from those that one checkpoint read as it loaded."""

import os
import re
from pathlib import Path

from pairsweep.workers.spec.job import Policy


def counterpart(path: str, surveyed: Policy, policy: Policy, home: Path) -> str:
    """The file that is to `policy`'s checkpoint what `path` is to the surveyed one's, or else `path` itself."""
    theirs = Path(os.path.normpath(home / str(surveyed.checkpoint)))
    ours = Path(os.path.normpath(home / str(policy.checkpoint)))
    folder, name = os.path.split(path)
    for old, new in zip(theirs.parents, ours.parents, strict=False):
        if Path(folder).is_relative_to(old):
            folder = os.path.normpath(new / _for_problem(os.path.relpath(folder, old), surveyed, policy))
            break
    if name.startswith(theirs.stem):
        name = ours.stem + name.removeprefix(theirs.stem)
    else:
        name = _renumbered(name, surveyed, policy)
    return os.path.join(folder, name) if os.path.isfile(os.path.join(folder, name)) else path


def _for_problem(path: str, old: Policy, new: Policy) -> str:
    """RL Zoo keeps a model's statistics in a folder that is named after its problem."""
    return path.replace(old.trained_on, new.trained_on) if old.trained_on and new.trained_on else path


def _renumbered(name: str, old: Policy, new: Policy) -> str:
    swaps = {str(old.training_run): str(new.training_run), str(old.training_step): str(new.training_step)}
    if old.trained_on and new.trained_on:
        swaps = {old.trained_on: new.trained_on} | swaps
    words = "|".join(map(re.escape, swaps))
    return re.sub(rf"(?<![0-9])({words})(?![0-9])", lambda word: swaps[word[0]], name)
