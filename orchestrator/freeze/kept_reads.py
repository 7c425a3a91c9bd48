"""Holding a version from the history to the data and variables that it had, where it reaches past its own copies.

What its problem reads is today's. In doubt about anything else, it is refused by name.
"""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from pairsweep.orchestrator.errors import BadInput, Stopped
from pairsweep.orchestrator.files import changed_since
from pairsweep.orchestrator.freeze.fingerprints import Dependencies, files_under
from pairsweep.orchestrator.freeze.mentions import named_variables
from pairsweep.orchestrator.freeze.readers import claims_in, is_among_others, is_in_revision
from pairsweep.orchestrator.freeze.reads import path_digest
from pairsweep.orchestrator.plan.model import Plan
from pairsweep.orchestrator.store.history import History, Version
from pairsweep.orchestrator.text import listing
from pairsweep.workers.spec.executables import LARGEST_CODE, program_text
from pairsweep.workers.spec.job import Lane
from pairsweep.workers.spec.reads import ABSENT, Access, Read
from pairsweep.workers.spec.variables import IGNORED, is_setting, variable_digests
from pairsweep.workers.spec.words import is_seeds_input


class KeptVersion:
    """A version that is laid out in `folder`."""

    def __init__(self, version: Version, home: Path, folder: Path) -> None:
        self._version = version
        self._home = home
        self._folder = folder
        # What it found, by access and by path from its folder.
        self.found = dict(_found(version, home))
        copies = {(Access.read, name): content for name, content in version.snapshot.files.items()}
        self._expected = {
            (access, os.path.normpath(base / name)): digest
            for (access, name), digest in (self.found | copies).items()
            for base in (home, folder)
        }

    def refuse_other_data(self) -> None:
        """Raise `BadInput` if something of which it has no copy is no longer as it found it."""
        changed = set()
        for (access, name), digest in self.found.items():
            is_replaced = name in self._version.snapshot.files or (digest == ABSENT and not name.startswith(".."))
            path = os.path.normpath(self._home / name)
            if not is_replaced and digest != path_digest(access, path, in_full=" " not in digest):
                changed.add(path)
        if changed:
            raise BadInput(self.refusal(sorted(changed)))

    def refuse_lost_data(self) -> None:
        """Raise `BadInput` if a file is gone that it may seek by its absolute path. Seeking leaves no trace."""
        snapshot = self._version.snapshot
        names = (name for name in snapshot.files if name.startswith("..") or (Access.read, name) in self.found)
        gone = [path for name in names if not os.path.exists(path := os.path.normpath(self._home / name))]
        if gone:
            texts = list(self._texts())
            texts += [os.fsencode(os.environ[name]) for name in named_variables(os.environ, texts)]
            if lost := [path for path in gone if any(os.fsencode(os.path.dirname(path)) in text for text in texts)]:
                raise BadInput(self.refusal(lost))

    def refuse_other_files(self, contents: dict[str, str]) -> None:
        """Raise `BadInput` unless these are the digests that it found, by absolute path."""
        changed = [p for p, now in contents.items() if self.is_new_to_it(p) or self.has_met_other(Access.read, p, now)]
        if changed:
            raise BadInput(self.refusal(changed))

    def refuse_other_variables(self) -> None:
        """Raise `BadInput` if a variable that it asked for, or that its code names, has another value."""
        version = self._version
        now = variable_digests(os.environ)
        then = dict(version.record.variables)
        asked = set()
        for key, digest in (read for play in version.plays for read in play.reads.items()):
            access, _, name = key.partition(":")
            if access == Access.variable:
                asked.add(name)
                then[name] = digest
        changed = {name for name in filter(is_setting, now | then) if now.get(name, ABSENT) != then.get(name, ABSENT)}
        names = sorted(changed & asked | set(named_variables(changed, self._texts())))
        if names:
            was = "was" if len(names) == 1 else "were"
            how = "not set" if all(then.get(name, ABSENT) == ABSENT for name in names) else "set otherwise"
            raise BadInput(
                f"{version.name} cannot be played again: {listing([f'${name}' for name in names])} {was} {how} then. "
                f"Set the environment as it was, or list in {IGNORED} what cannot change a score."
            )

    def _texts(self) -> Iterator[bytes]:
        snapshot = self._version.snapshot
        yield json.dumps(snapshot.table).encode()
        for name in snapshot.files.keys() - snapshot.shared:
            path = self._folder / name
            if path.is_file() and path.stat().st_size < LARGEST_CODE:
                yield program_text(path.read_bytes())

    def has_met_other(self, access: Access, path: str, digest: str) -> bool:
        return self._expected.get((access, path), digest) != digest

    def is_new_to_it(self, path: str) -> bool:
        """Whether it never opened this file, which has changed since. It may then have found another, or none."""
        real = os.path.realpath(path)
        if (Access.read, path) in self._expected or Path(real).is_relative_to(self._home / ".pairsweep"):
            return False
        return os.path.exists(real) and changed_since(real, self._version.record.created)

    def refusal(self, paths: Sequence[str]) -> str:
        names = list(map(self._as_today, paths))
        state = "is not as it was" if len(paths) == 1 else "are not as they were"
        return f"{self._version.name} cannot be played again: it opens {listing(names)}, which {state} then."

    def _as_today(self, path: str) -> str:
        is_own = Path(path).is_relative_to(self._home / ".pairsweep")
        return os.path.normpath(self._home / os.path.relpath(path, self._folder)) if is_own else path


def _found(version: Version, home: Path) -> Iterator[tuple[tuple[Access, str], str]]:
    record = version.record
    for play in version.plays:
        for key, digest in play.reads.items():
            access, _, name = key.partition(":")
            if not record.is_current:  # it has the world's files too, and names all from a revision's folder
                today = os.path.relpath(home / version.snapshot.folder / name, home)
                name = today if name.startswith("..") else name
                if today in play.world:
                    continue
            # Libraries look for dot files, such as a repository, in every folder above their own.
            is_marker = access == Access.probe and os.path.basename(name).startswith(".")
            if access in (Access.read, Access.probe, Access.tree) and digest and not is_marker:
                yield (Access(access), name), digest


def _kept_versions(plan: Plan, home: Path) -> dict[str, KeptVersion]:
    """By the place of its table in the sweep."""
    kept = {}
    for policy in {policy.place: policy for policy in plan.tasks.policies if policy.commit}.values():
        name = plan.sweep.policies[policy.grid or policy.name].version
        if name and (version := History(home).find(name)):
            kept[policy.place] = KeptVersion(version, home, home / policy.folder)
    return kept


def refuse_other_imports(plan: Plan, found: Dependencies) -> None:
    """Raise `BadInput` if a version names, or has read while it loaded, a file that is not as it was."""
    code = plan.code
    versions = _kept_versions(plan, code.home)
    contents = {os.path.join(code.project, name): content for name, content in (code.frozen | code.watched).items()}
    of_problems = found.inputs.union(*found.problems.values())
    for policy in plan.tasks.policies:
        if version := versions.get(policy.place):
            paths = found.policies.get(policy.name, set()) - of_problems - found.built
            if policy.checkpoint:
                paths |= files_under([code.home / policy.checkpoint])
            paths = {path for path in paths if os.path.realpath(path) not in found.outputs}
            inputs = {path: contents[path] for path in sorted(paths & contents.keys())}
            version.refuse_other_files(inputs)


class KeptReads:
    """Checks what revisions and versions open while they play."""

    def __init__(self, plan: Plan, project: Path, home: Path) -> None:
        self._lanes = plan.tasks.lanes
        self._project = project
        self._home = Path(os.path.normpath(home))
        self._versions = _kept_versions(plan, self._home)
        self._has_revisions = any(policy.commit for policy in plan.tasks.policies)
        self._claims: dict[str, set[Access]] = {}

    def hear(self, reads: Iterable[Read]) -> None:
        """Learn whose reads are whose, which is noted after each."""
        if self._has_revisions:
            for name, claims in claims_in(reads, self._home).items():
                self._claims.setdefault(name, set()).update(claims)

    def verify(self, read: Read) -> None:
        """Raise `Stopped` if a revision or a version has found other data than it should."""
        if self._has_revisions and read.digest and read.access in (Access.read, Access.probe):
            path = os.path.normpath(self._project / read.name)
            for lane in self._suspects(read, path):
                self._verify(lane, read, path)

    def _suspects(self, read: Read, path: str) -> list[Lane]:
        """The revisions' lanes that may have made a read. What a whole game read is known only by its folder."""
        if isinstance(read.owner, int):
            return [self._lanes[read.owner]] if self._lanes[read.owner].policy.commit else []
        return [lane for lane in self._lanes if is_in_revision(lane.policy, self._home, path)][:1]

    def _verify(self, lane: Lane, read: Read, path: str) -> None:
        folder = self._home / lane.policy.folder
        if is_seeds_input(lane.problem, folder, path):
            today = os.path.normpath(self._home / os.path.relpath(path, folder))
            if read.digest != path_digest(read.access, today):
                raise Stopped(f"{lane.policy.name} opens its own, older copy of {today}. Pass it {{input}} instead.")
        elif (version := self._versions.get(lane.policy.place)) and not is_seeds_input(lane.problem, self._home, path):
            claims = self._claims.get(path, set())
            is_own = is_in_revision(lane.policy, self._home, path) or Access.policy in claims
            if not is_own and (Access.world in claims or is_among_others(lane)):
                return
            is_new = read.access == Access.read and (is_own or not claims) and version.is_new_to_it(path)
            if is_new or version.has_met_other(read.access, path, read.digest):
                raise Stopped(version.refusal([path]))
