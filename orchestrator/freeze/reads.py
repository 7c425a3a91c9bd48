"""Is what a run's policies were seen to read still the same?

A plan's digests cover what is known before the first rollout. Two lanes are the same version only if those are
equal and this module agrees.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, cached_property, lru_cache
from pathlib import Path

from pairsweep.orchestrator.freeze.fingerprints import changed_files
from pairsweep.orchestrator.freeze.mentions import is_code, named_variables
from pairsweep.orchestrator.freeze.programs.large_folders import folder_state
from pairsweep.orchestrator.freeze.programs.named_files import SCRIPT_SUFFIXES
from pairsweep.orchestrator.freeze.readers import Reader, Readers, is_in_revision
from pairsweep.orchestrator.plan.identity import changed_variables, digest
from pairsweep.orchestrator.plan.model import Plan
from pairsweep.orchestrator.store.folder import RunFolder
from pairsweep.orchestrator.store.ledger import LEDGER
from pairsweep.orchestrator.store.outputs import known_outputs
from pairsweep.orchestrator.store.reads import add_reads, stored_reads
from pairsweep.orchestrator.store.run import Run
from pairsweep.workers.code.unchanged import content_digest
from pairsweep.workers.spec.executables import unpacked
from pairsweep.workers.spec.job import Policy
from pairsweep.workers.spec.reads import A_PROCESS, ABSENT, PRESENT, UNWATCHED, Access, Read, stored_name, within
from pairsweep.workers.spec.targets import target_file
from pairsweep.workers.spec.variables import is_of_session, is_setting, mentioned, variable_digests
from pairsweep.workers.spec.words import is_seeds_input

# A batch system sets these in a job, or a library as it is imported. They count only for code that names them.
_INCIDENTAL = re.compile(
    r"ENVIRONMENT|(SBATCH|PMIX?|OMPI|PRTE|HYDRA|I_MPI)_.*|GPU_DEVICE_ORDINAL|ZE_AFFINITY_MASK"
    r"|KMP_(DUPLICATE_LIB_OK|INIT_AT_FORK)|PYGAME_HIDE_SUPPORT_PROMPT"
)
_EITHER = (Reader.both, Reader.undecided)


class RunReads:
    """What the lanes of one run read. `project` is where its files are now, if not where the run says."""

    def __init__(self, run: Run, project: Path | None = None) -> None:
        self._run = run
        self._project = project or run.project
        self._home = Path(os.path.normpath(self._project / run.plan.code.folder))
        self._named = cache(lambda index: named_variables(run.plan.code.variables, self._readers.problem_texts(index)))
        self._by_owner: dict[int | str, list[Read]] = defaultdict(list)
        self._outputs: set[str] = set()
        for read in stored_reads(run.folder):
            self._by_owner[read.owner].append(read)
            if read.access == Access.write:
                self._outputs.add(read.name)
        self._output_folders = {os.path.dirname(name) or "." for name in self._outputs}

    def reusable(self, lane: int, plan: Plan, as_lane: int) -> bool:
        """Whether a lane of `plan` would now read just what this run's `lane` did. In doubt it would not."""
        for read in self._of_lane(lane):
            if read.access == Access.environment and (self._unsettled or read.name == UNWATCHED):
                return False
            if self._is_other_variable(read):
                return False
            if read.access == Access.read and within(read.name, self._outputs):
                return False  # it keeps state between rollouts
            if self._is_input(read):
                places = self._places(read, lane, plan, plan.tasks.lanes[as_lane].policy)
                if any(self._now(read, path) != read.digest for path in places):
                    return False
        return not self._newly_named(lane, plan.code.home / plan.tasks.lanes[as_lane].policy.folder)

    def other_variables(self, lanes: Iterable[int]) -> set[str]:
        """The variables that these lanes may have read, and that have other values now."""
        reads = {read for lane in lanes for read in self._of_lane(lane)}
        names = {read.name for read in reads if self._is_other_variable(read)}
        return names | self._unsettled if any(read.access == Access.environment for read in reads) else names

    def is_opaque(self, lane: int) -> bool:
        """Whether a policy may have read what nothing saw: natively, by a child, or as a command that ran untraced."""
        reads = self._of_lane(lane)
        return any(r.access == Access.native or (r.access, r.name) == (Access.environment, A_PROCESS) for r in reads)

    def inherited_changes(self, lane: int) -> set[str]:
        """The settings that have changed, if the lane may have read any variable."""
        return self._unsettled_settings if self._unsettled_settings and self.inherits_variables(lane) else set()

    def record_other_variables(self) -> None:
        """Note the settings that will differ between a run's earlier and later rows. The caller holds its lock."""
        varied = (Read("", Access.varied, name) for name in sorted(self._other_variables & self._unsettled_settings))
        add_reads(self._run.folder, [read for read in varied if read not in self._by_owner[""]])

    def changes(self, lanes: Iterable[int]) -> list[str]:
        """Say in words which files and variables are no longer as these lanes read them."""
        lanes = list(lanes)
        new = {name for lane in lanes for name in self._newly_named(lane, self._home / self._policy(lane).folder)}
        said = self._changes({read._replace(owner=0) for lane in lanes for read in self._of_lane(lane)})
        return said + [f"{name} is new" for name in sorted(new)]

    def _newly_named(self, lane: int, folder: Path) -> list[str]:
        """The files that a program did not read, and may now."""
        policy = self._policy(lane)
        if not policy.traits.runs_in_child:
            return []
        from pairsweep.orchestrator.freeze.programs.new_files import newly_named, newly_named_by_tools

        written = {read.name for read in self._of_lane(lane) if read.access == Access.scratch}
        known = {self._name(lane, read) for read in self._of_lane(lane) if self._is_input(read)}
        names = newly_named(self._run, policy, folder, known)
        names += newly_named_by_tools(self._run, self._run.plan.tasks.lanes[lane].problem, known)
        return [name for name in names if os.path.basename(name) not in written]

    def hindrances(self) -> list[str]:
        """Say in words what keeps the run from being resumed: any change to what it was planned with or has read."""
        plan = self._run.plan
        remembered = {stored_name(path, str(self._project)) for path in known_outputs(self._project / plan.code.folder)}
        said = list(changed_files(plan.code, self._project, self._outputs | remembered))
        said += changed_variables(plan, self._variables)
        # A file that was only looked for is a signal, as for a policy that waits. Once it is read, the run stops.
        reads = {read._replace(owner=0) for reads in self._by_owner.values() for read in reads}
        return list(dict.fromkeys(said + self._changes({read for read in reads if read.access != Access.probe})))

    def _changes(self, reads: set[Read]) -> list[str]:
        said = {self._change(read) for read in reads if self._is_input(read)}
        names = {read.name for read in reads if self._is_other_variable(read)}
        if any(read.access == Access.environment for read in reads):
            plan = self._run.plan
            copies = ((self._run.folder.code / name).read_bytes() for name in plan.code.frozen)
            names |= mentioned(self._other_variables, code_texts(plan, copies, self._project))
        return sorted(filter(None, said)) + [f"${name} changed" for name in sorted(names) if is_setting(name)]

    def carry(self, lanes: Mapping[int, int], run: Run) -> None:
        """Record in `run` what was read for the rows that it copies. `lanes` maps each of its lanes to this run's."""
        carried = []
        for ours, theirs in lanes.items():
            for read in self._of_lane(theirs):
                names = [read.name]
                if read.access.is_of_path:
                    places = self._places(read, theirs, run.plan, run.plan.tasks.lanes[ours].policy)
                    names = [stored_name(path, run.plan.code.project) for path in places]
                carried += [read._replace(owner=ours, name=name) for name in names]
        known = set(stored_reads(run.folder))
        add_reads(run.folder, [read for read in carried if read not in known])

    @cached_property
    def _variables(self) -> dict[str, str]:
        return variable_digests(os.environ)

    @cached_property
    def _other_variables(self) -> set[str]:
        if self._run.plan.code.identity == 1:  # such a plan recorded none, and must still resume
            return set()
        differing = self._variables.items() ^ self._run.plan.code.variables.items()
        return {name for name, _ in differing if not is_of_session(name)}

    @cached_property
    def _unsettled(self) -> set[str]:
        """The variables that some of the run's rows had with another value."""
        return self._other_variables | {read.name for read in self._by_owner[""] if not is_of_session(read.name)}

    @cached_property
    def _unsettled_settings(self) -> set[str]:
        return {name for name in self._unsettled if is_setting(name) and not _INCIDENTAL.fullmatch(name)}

    def _is_other_variable(self, read: Read) -> bool:
        if read.access != Access.variable or is_of_session(read.name):
            return False
        return self._variables.get(read.name, ABSENT) != read.digest

    def _policy(self, lane: int) -> Policy:
        return self._run.plan.tasks.lanes[lane].policy

    def _of_lane(self, lane: int) -> list[Read]:
        own = self._run.plan.tasks.lanes[lane]
        reads = self._by_owner[own.policy.target] + self._by_owner[lane]
        # What a game of programs read is noted under either bot's command.
        if own.opponent and own.problem.referee and own.opponent.target != own.policy.target:
            reads += self._by_owner[own.opponent.target]
        return reads

    @cached_property
    def _readers(self) -> Readers:
        return Readers(self._run, self._project, self._of_lane)

    def _read_by(self, lane: int, reader: Reader) -> Iterator[Read]:
        """The variables and inputs that a lane's policy or its problem may have read."""
        reads = (read for read in self._of_lane(lane) if read.access == Access.variable or self._is_input(read))
        return (read for read in reads if self._readers.reader(lane, read) in (reader, *_EITHER))

    def _named_data(self, lane: int) -> dict[str, Reader]:
        """Who reads each data file that a command names. The run has a copy, and notes no opening of it."""
        code = self._run.plan.code
        own = self._run.plan.tasks.lanes[lane]
        if own.policy.commit or not set(own.problem.declaration) - {own.problem.input}:
            return {}
        names = set(code.named.get(own.policy.place, ())).difference(code.named.get(own.problem.place, ()), code.built)
        paths = {name: self._project / name for name in names if not name.endswith((*SCRIPT_SUFFIXES, ".class"))}
        return {
            name: self._readers.as_heard(lane, str(path)) or self._readers.by_opener(lane, str(path), is_policys=True)
            for name, path in paths.items()
            if not (is_code(path) or is_seeds_input(own.problem, self._home, path))
        }

    def undecided(self, lane: int) -> set[str]:
        """The files of which it is not known yet whether a lane's problem opens them, from the sweep's folder."""
        inputs = filter(self._is_input, self._of_lane(lane))
        names = [read.name for read in inputs if self._readers.reader(lane, read) is Reader.undecided]
        names += [name for name, reader in self._named_data(lane).items() if reader is Reader.undecided]
        return {os.path.relpath(self._project / name, self._home) for name in names}

    def paths(self, lane: int) -> set[str]:
        """All that a lane's policy and problem opened."""
        return {os.path.normpath(self._project / read.name) for read in self._of_lane(lane) if read.access.is_of_path}

    def of_policy(self, lane: int) -> dict[tuple[Access, str], str]:
        """The digest of each variable and input that a lane's policy read."""
        return {(read.access, self._name(lane, read)): read.digest for read in self._read_by(lane, Reader.policy)}

    def _name(self, lane: int, read: Read) -> str:
        """A variable's name, or a path from the sweep's folder. A revision's own file has its place there."""
        if not read.access.is_of_path:
            return read.name
        policy = self._policy(lane)
        path = os.path.normpath(self._project / read.name)
        is_own = is_in_revision(policy, self._home, path)
        return os.path.relpath(path, self._home / policy.folder if is_own else self._home)

    def of_world(self, lane: int) -> dict[str, str]:
        """What a lane's world or tools read or name: `$VARIABLE`, `path`, or `path?` if it was only looked for."""
        plan = self._run.plan
        problem = plan.tasks.lanes[lane].problem
        if not problem.declaration:
            return {}
        home = self._home
        found = {f"${name}": plan.code.variables[name] for name in self._named(plan.tasks.lane_keys[lane].problem)}
        for read in self._read_by(lane, Reader.problem):
            name = self._name(lane, read)
            if read.access == Access.variable and is_setting(name):
                found[f"${name}"] = read.digest
            # Looking for the folder that it writes to, as `makedirs` does, is part of writing.
            elif read.access == Access.probe and read.name not in self._output_folders:
                found[f"{name}?"] = read.digest
            elif read.access in (Access.read, Access.tree) and not is_seeds_input(problem, home, home / name):
                found[name] = read.digest
        shared = (name for name, reader in self._named_data(lane).items() if reader in _EITHER)
        return found | {os.path.relpath(self._project / name, home): plan.code.frozen[name] for name in shared}

    def inherits_variables(self, lane: int) -> bool:
        """Whether it may have read any variable."""
        return any(read.access == Access.environment for read in self._of_lane(lane))

    def _is_input(self, read: Read) -> bool:
        if read.access == Access.listing and read.name in self._output_folders:
            return False
        return read.access.is_of_path and not within(read.name, self._outputs)

    def _now(self, read: Read, path: str) -> str:
        return path_digest(read.access, path, in_full=read.name in self._run.plan.code.watched)

    def _change(self, read: Read) -> str | None:
        now = self._now(read, str(self._project / read.name))
        if now == read.digest:
            return None
        if ABSENT in (now, read.digest):
            return f"{read.name} is {'missing' if now == ABSENT else 'new'}"
        return f"{read.name}/ has other files" if read.access == Access.listing else f"{read.name} changed"

    def _places(self, read: Read, lane: int, plan: Plan, now: Policy) -> set[str]:
        """Where `now` would look for a file of a lane: in the same place, from its own folder, or from its source."""
        then = self._policy(lane)
        path = Path(os.path.normpath(self._project / read.name))
        before = _anchors(self._project / self._run.plan.code.folder, then)
        moves = zip(before, _anchors(plan.code.home, now), strict=True)
        moved = {os.path.normpath(new / os.path.relpath(path, old)) for old, new in moves}
        if not then.traits.runs_in_child:
            return {str(path), *moved}
        if Access.policy in self._readers.claims(lane).get(str(path), ()):  # it gave an absolute path
            return {str(path)}
        reader = self._readers.reader(lane, read)
        if reader is Reader.problem and not is_in_revision(then, self._home, str(path)):
            return {str(path)}
        # Outside its folder, a revision's solver finds what lies beside the repository.
        is_outside = not path.is_relative_to(self._home) and bool(then.commit or now.commit)
        return {str(path), *moved} if is_outside or reader is not Reader.policy else moved


def _anchors(home: Path, policy: Policy) -> tuple[Path, Path]:
    folder = home / policy.folder
    entry = target_file(policy.target) if policy.traits.imports_python else None
    return folder, (folder / (entry or "_")).parent


def path_digest(access: Access, path: str, *, in_full: bool = False) -> str:
    """What a policy would find now, as a `Read` holds it."""
    try:
        status = os.stat(path)
        if access == Access.listing:
            return digest(sorted(name for name in os.listdir(path) if not _is_by_product(Path(path, name))))
        if access == Access.tree:
            return folder_state(path).digest
        if access == Access.read and os.path.isfile(path):
            return _content(path, in_full, status.st_ino, status.st_size, status.st_ctime_ns)
    except OSError:
        return ABSENT
    return PRESENT


@lru_cache(maxsize=100_000)
def _content(path: str, in_full: bool, *version: int) -> str:
    return content_digest(path, in_full=in_full)


def _is_by_product(path: Path) -> bool:
    """Whether pairsweep, Python or an editor made it."""
    if path.name.startswith(".") or path.name in ("runs", "__pycache__", LEDGER):
        return True
    return path.is_dir() and RunFolder(path).is_ours()


def code_texts(plan: Plan, frozen: Iterable[bytes], project: Path) -> Iterator[bytes]:
    """Yield whatever could ask for a variable: command lines, sources, and fingerprinted scripts and programs."""
    yield from {os.fsencode(policy.target) for policy in plan.tasks.policies}
    yield from (os.fsencode(line) for problem in plan.tasks.problems for line in problem.declaration)
    yield from map(unpacked, frozen)
    for path in (project / name for name in plan.code.watched):
        if is_code(path):
            yield unpacked(path.read_bytes())
