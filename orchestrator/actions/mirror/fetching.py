"""Turning a mirror's URL into a run on this machine."""

import os
from contextlib import suppress
from pathlib import Path

from pairsweep.orchestrator.errors import BadInput, PairsweepError
from pairsweep.orchestrator.notices import notice
from pairsweep.orchestrator.plan.model import Plan
from pairsweep.orchestrator.store.folder import RunFolder
from pairsweep.orchestrator.store.mirror.download import download, mirrored_plan
from pairsweep.orchestrator.store.mirror.remote import Remote
from pairsweep.orchestrator.store.mirror.url import checked_url, mirror_of, note_mirror
from pairsweep.orchestrator.store.newest import nearest_home, shown_path
from pairsweep.orchestrator.store.run import Run, is_project_of, project_around
from pairsweep.workers.spec.text import one_line


def fetch_mirror(url: str, home: Path | None = None, out: Path | None = None) -> Path:
    """Copy a mirror's run to `out`, or else beside its sweep, whose folder is `home`. Returns the run's folder."""
    try:
        remote = Remote(checked_url(url))
        plan, name = mirrored_plan(remote)
        home = home or _find_home(plan)
        folder = RunFolder(out) if out else _folder_for(plan, url, (home or Path.cwd()).resolve(), name)
        if not _is_for(folder, plan, url):
            folder.refuse_to_overwrite()
        # A driver on this machine has all that its mirror has.
        if not (folder.holds_run() and folder.has_driver()):
            folder.path.mkdir(parents=True, exist_ok=True)
            with folder.locked():
                note_mirror(folder, url)
                download(remote, plan, folder, project_around(plan, home or Path.cwd()))
    except OSError as error:
        raise PairsweepError(one_line(f"cannot fetch {url}: {error}")) from None
    notice(one_line(f"The run in {url} is now in {folder.path}."))
    return folder.path


def _find_home(plan: Plan) -> Path | None:
    places = (Path.cwd(), nearest_home(), plan.code.home)
    return next((place for place in places if is_project_of(plan, project_around(plan, place))), None)


def _folder_for(plan: Plan, url: str, home: Path, name: str) -> RunFolder:
    """The folder that has this run already, or else a new one, under the run's own name if that is free."""
    named = home / "runs" / name
    for path in (named, *sorted(home.glob("runs/*")), home / name):
        if _is_for(RunFolder(path), plan, url):
            return RunFolder(shown_path(path))
    return RunFolder.make_next(home, plan.sweep_file) if os.path.lexists(named) else RunFolder(shown_path(named))


def _is_for(folder: RunFolder, plan: Plan, url: str) -> bool:
    """Whether a folder holds this run, or waits for it, as after `submit` or a fetch that was cut short."""
    if not folder.holds_run():
        return mirror_of(folder) == url
    with suppress(BadInput):
        return Run.open(folder.path).plan.id == plan.id
    return False
