"""When a run's own executables may stand for a new build. Two builds of the same sources can differ, in a date."""

import os
from collections.abc import Iterator
from pathlib import Path

from pairsweep.orchestrator.freeze.programs.builds import is_made_folder
from pairsweep.orchestrator.freeze.programs.named_files import SOURCE_SUFFIXES
from pairsweep.orchestrator.store.run import Run
from pairsweep.orchestrator.sweep.schema import Sweep
from pairsweep.workers.code.unchanged import sha256

_RECIPES = ("Makefile", "makefile", "CMakeLists.txt", "Cargo.toml", "go.mod", "build.sh")


def kept_builds(run: Run, sweep: Sweep) -> dict[str, bytes]:
    """What the run built, by today's paths. Nothing, if a build step or any source has changed since."""
    plan = run.plan
    project = run.project
    before = plan.sweep.policies
    if not plan.code.built or any(table.build != before[name].build for name, table in sweep.policies.items()):
        return {}
    for path in _sources(project):
        digest = plan.code.frozen.get(os.path.relpath(path, project))
        if sha256(path) != digest if digest else path.stat().st_ctime > plan.created:
            return {}
    frozen = run.job().frozen
    return {os.path.normpath(project / name): frozen[name] for name in plan.code.built}


def _sources(project: Path) -> Iterator[Path]:
    for folder, folders, files in os.walk(project):
        if Path(folder) != project and (Path(folder).name.startswith(".") or is_made_folder(Path(folder), files)):
            folders.clear()
        else:
            paths = (Path(folder, name) for name in files if name.endswith(SOURCE_SUFFIXES) or name in _RECIPES)
            yield from filter(Path.is_file, paths)
