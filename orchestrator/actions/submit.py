"""Sending a sweep to the head of a `ray up` cluster, and fetching its results, through Ray's command line."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path

from pydantic import TypeAdapter

from pairsweep.orchestrator.actions.head import VARIABLES
from pairsweep.orchestrator.actions.run import refuse_other_code
from pairsweep.orchestrator.errors import BadInput, PairsweepError
from pairsweep.orchestrator.files import replace_file
from pairsweep.orchestrator.freeze.freeze import Request, freeze
from pairsweep.orchestrator.plan.model import Plan
from pairsweep.orchestrator.pools.cluster.archive import pack
from pairsweep.orchestrator.pools.cluster.manifest import Manifest, list_files, refuse_needed_secrets
from pairsweep.orchestrator.pools.cluster.travelling import travelling_variables
from pairsweep.orchestrator.store.folder import RunFolder
from pairsweep.orchestrator.store.ledger import LEDGER, merge_ledger
from pairsweep.orchestrator.store.mirror.url import mirror_of, note_mirror
from pairsweep.orchestrator.store.run import Run
from pairsweep.orchestrator.text import command
from pairsweep.workers.spec.job import Job
from pairsweep.workers.spec.text import printable

_PINNED = ".pairsweep/revisions/pinned.json"


@dataclass(frozen=True)
class Submission:
    """`home` is the sweep's folder, as seen from the run's. The other paths are on the head."""

    cluster: str
    home: str
    folder: str
    remote_home: str
    remote_run: str

    def ray(self, verb: str, *words: str) -> None:
        # The file's own paths are relative to where it lies.
        file = Path(self.cluster)
        ray = shutil.which("ray") or os.path.join(os.path.dirname(sys.executable), "ray")
        # ssh would read the caller's stdin, and so end a shell's `while read` loop.
        done = subprocess.run(
            [ray, verb, file.name, *words], cwd=file.parent, stdin=subprocess.DEVNULL, stdout=sys.stderr
        )
        if done.returncode:
            raise PairsweepError(f"`ray {verb} {self.cluster}` failed, as shown above.")

    def on_head(self, verb: str, *words: str) -> str:
        paths = [self.remote_home, self.remote_run]
        head = shlex.join(["python", "-P", "-m", "pairsweep.orchestrator.actions.head", verb, *paths, *words])
        return f"cd ~/{self.folder} && {head}"

    def watch_command(self) -> str:
        watch = f"cd ~/{self.folder} && {shlex.join(['pairsweep', 'watch', self.remote_run])}"
        return shlex.join(["ray", "exec", self.cluster, watch])


@dataclass(frozen=True)
class Sent:
    run: Path
    submission: Submission

    def describe(self) -> str:
        watch = self.submission.watch_command()
        return f"Submitted. To follow it:\n  {watch}\nTo get its results:\n  {command('fetch', self.run)}"


def submit_sweep(request: Request, cluster: Path, workers: int | None, mirror: str | None, out: Path | None) -> Sent:
    """The head freezes its own plan, so that `build` commands compile for its nodes."""
    home = request.home
    frozen = freeze(request)
    plan = frozen.plan
    manifest = list_files(plan, Path(plan.code.project))
    refuse_needed_secrets(plan, Path(plan.code.project), manifest)
    for built in plan.code.built:  # or `make` would keep this machine's executables
        manifest.sizes.pop(os.path.normpath(Path(plan.code.project, built)), None)
    for name in (plan.sweep_file, LEDGER, *plan.sweep.packages):
        if name and os.path.isfile(path := os.path.normpath(home / name)):
            manifest.sizes[path] = os.path.getsize(path)
    folder = RunFolder(out) if out else RunFolder.make_next(home, request.sweep_file)
    folder.path.mkdir(parents=True, exist_ok=True)
    with folder.locked(), folder.removed_on_failure():
        folder.hide_from_git()
        words = ["run", f"./{request.sweep_file}", f"--seeds={request.seed_set}", *_options(workers, mirror)]
        overlay = _pinned_revisions(plan, home) | _variables(plan, frozen.job)
        note_mirror(folder, mirror)
        return _send(manifest, overlay, home, folder.path, cluster, words)


def submit_run(run: Run, cluster: Path, workers: int | None, mirror: str | None) -> Sent:
    """Resume a run on the cluster."""
    with run.folder.locked():
        refuse_other_code(run, run.project)
        manifest = list_files(run.plan, run.project)
        fingerprinted = run.plan.code.frozen | run.plan.code.watched
        if needed := [name for name in fingerprinted if str(run.project / name) in manifest.secrets]:
            raise BadInput(f"{run.path} depends on {needed[0]}, which is a secret and is not shipped. Resume it here.")
        extra = [run.home / name for name in (LEDGER, *run.plan.sweep.packages)]
        for file in (*extra, *Path(os.path.abspath(run.path)).rglob("*")):
            if file.is_file() and file.name != run.folder.submission.name:
                manifest.sizes[os.path.normpath(file)] = file.stat().st_size
        words = ["resume", *_options(workers, mirror)]
        sent = _send(manifest, _variables(run.plan, run.job()), run.home, run.path, cluster, words)
        note_mirror(run.folder, mirror or mirror_of(run.folder))
        return sent


def _options(workers: int | None, mirror: str | None) -> list[str]:
    return [f"--{name}={value}" for name, value in (("workers", workers), ("mirror", mirror)) if value]


def fetch_run(run: Path) -> None:
    try:
        submission = TypeAdapter(Submission).validate_json(RunFolder(run).submission.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        raise BadInput(f"{run} was not submitted, or has been resumed here since: there is nothing to fetch.") from None
    with RunFolder(run).locked():
        submission.ray("exec", submission.on_head("snapshot"))
        submission.ray("rsync-down", f"~/{submission.folder}/.outbox/", f"{run.resolve()}/")
        if (run / LEDGER).exists():
            merge_ledger((run / LEDGER).read_bytes(), run.resolve() / submission.home)
            (run / LEDGER).unlink()


def _variables(plan: Plan, job: Job) -> dict[str, bytes]:
    """The head's driver is given the settings in this file, and must have the secrets by itself."""
    variables = travelling_variables(plan, job.frozen, Path(job.project))
    text = json.dumps(variables._asdict())
    return {os.path.normpath(job.home / VARIABLES): text.encode()}


def _pinned_revisions(plan: Plan, home: Path) -> dict[str, bytes]:
    """The head has no repository to look revisions up in."""
    pins = {
        policy.grid or policy.name: {"folder": policy.folder, "commit": policy.commit, "target": policy.target}
        for policy in plan.tasks.policies
        if policy.commit
    }
    return {str(home / _PINNED): json.dumps(pins).encode()} if pins else {}


def _send(
    manifest: Manifest, overlay: dict[str, bytes], home: Path, run: Path, cluster: Path, words: list[str]
) -> Sent:
    print(printable(manifest.describe(home)), file=sys.stderr)
    here = os.path.abspath(run)
    root = os.path.commonpath([here, *manifest.folders, *manifest.sizes])
    folder = f"pairsweep-{os.urandom(4).hex()}"
    submission = Submission(
        cluster=str(cluster.resolve()),
        home=os.path.relpath(home, run.resolve()),
        folder=folder,
        remote_home=os.path.join("tree", os.path.relpath(home, root)),
        remote_run=os.path.join("tree", os.path.relpath(here, root)),
    )
    with tempfile.NamedTemporaryFile(suffix=".tar") as archive:
        pack(manifest, overlay, archive, root)
        archive.flush()
        submission.ray("rsync-up", archive.name, f"~/{folder}.tar")
    unpack = f"mkdir -p ~/{folder}/tree && tar -xf ~/{folder}.tar -C ~/{folder}/tree && rm ~/{folder}.tar"
    submission.ray("exec", f"{unpack} && {submission.on_head('detach', *words)}")
    replace_file(RunFolder(run).submission, json.dumps(asdict(submission), indent=1).encode())
    return Sent(run, submission)
