"""The files that a sweep's `exclude` names."""

import os
from collections.abc import Sequence
from pathlib import Path


class Exclusions:
    """Patterns as in a .gitignore that lies in the sweep's folder."""

    def __init__(self, patterns: Sequence[str], home: Path | str) -> None:
        self._home = home
        self._spec = None
        if patterns:  # most sweeps have none, and pathspec loads slowly
            from pathspec import GitIgnoreSpec

            self._spec = GitIgnoreSpec.from_lines(map(os.path.normpath, patterns))

    def __contains__(self, path: str) -> bool:
        return self._spec is not None and self._spec.match_file(os.path.relpath(path, self._home))
