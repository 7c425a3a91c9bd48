"""Steps that were written for Windows, as Linux, macOS and WSL spell them."""

import re
from pathlib import Path

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.notices import notice
from pairsweep.workers.spec.text import one_line

_PATH = re.compile(r"[\w.{}-]+(?:\\[\w.{}-]+)+\\?")
_ONLY_ON_WINDOWS = re.compile(r"(?i)(?:powershell|cmd|cl|del|copy|move|wsl|.*\.(?:bat|cmd|ps1))|[a-z]:[\\/].*")


def unix_path(word: str) -> str:
    return word.replace("\\", "/") if _PATH.fullmatch(word) else word


def unix_words(words: list[str], config: Path) -> list[str]:
    """Translate a step and say so. Raises `BadInput` for one that only Windows can run."""
    translated = [_without_exe(unix_path(word)) for word in words]
    if _ONLY_ON_WINDOWS.fullmatch(translated[0]):
        raise BadInput(f"{config}: only Windows can run {words[0]}. Rewrite that step for this system, and try again.")
    if translated[0] == "py":
        version = 2 if len(words) > 1 and re.fullmatch(r"-3[\d.]*", words[1]) else 1
        translated[:version] = ["python3"]
    if translated != words:
        notice(one_line(f"`{' '.join(words)}` is for Windows, and becomes `{' '.join(translated)}`."))
    return translated


def _without_exe(word: str) -> str:
    # What compilers write when they are given no name.
    return re.sub(r"(?i)\.exe$", "", re.sub(r"(?i)(^|/)a\.exe$", r"\1a.out", word))
