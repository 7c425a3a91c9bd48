"""Was it the policy or the problem that read a file?

Most reads say so. One by native code, or beside a judge or a referee, does not. It counts for both, unless the code of
only one has the file's name, or a revision, which has a folder of its own, shows whose it is.
"""

import json
import os
from collections.abc import Callable, Iterable
from enum import Enum, auto
from functools import cache, cached_property
from pathlib import Path

from pairsweep.orchestrator.freeze.mentions import LARGEST_CODE, is_code
from pairsweep.orchestrator.store.run import Run
from pairsweep.workers.spec.executables import without_symbols
from pairsweep.workers.spec.job import Lane, Policy
from pairsweep.workers.spec.reads import Access, Read
from pairsweep.workers.spec.stems import spells, stem, stems
from pairsweep.workers.spec.targets import revision_root
from pairsweep.workers.spec.words import is_seeds_input

CLAIMS = (Access.world, Access.policy, Access.unclaimed)


class Reader(Enum):
    policy = auto()
    problem = auto()
    both = auto()
    # The opponent, or another revision of the policy.
    another = auto()


def claims_in(reads: Iterable[Read], home: Path) -> dict[str, set[Access]]:
    """What these notes say of who read what, by absolute path, or by `$` and a variable's name."""
    claims: dict[str, set[Access]] = {}
    for read in reads:
        if read.access in CLAIMS:
            name = read.name if read.name.startswith("$") else os.path.normpath(home / read.name)
            claims.setdefault(name, set()).add(read.access)
    return claims


def is_among_others(lane: Lane) -> bool:
    """Whether its command runs at once with the problem's, so that what they open cannot be told apart."""
    return lane.policy.traits.runs_in_child and bool(lane.problem.judge or lane.problem.referee)


def is_in_revision(policy: Policy, home: Path, path: str) -> bool:
    return bool(policy.commit) and path.startswith(os.path.join(home, revision_root(policy), ""))


class Readers:
    def __init__(self, run: Run, project: Path, of_lane: Callable[[int], list[Read]]) -> None:
        self._run = run
        self._project = project
        self._home = Path(os.path.normpath(project / run.plan.code.folder))
        self._of_lane = of_lane
        self.claims = cache(lambda lane: claims_in(of_lane(lane), self._home))
        self._paths = cache(self._paths_of)
        self._policy_texts: dict[str, list[bytes]] = {}
        self._spelled: dict[tuple[str, str], bool] = {}
        self.problem_texts = cache(self._problem_texts)

    def reader(self, index: int, read: Read) -> Reader:
        lane = self._run.plan.tasks.lanes[index]
        if read.access == Access.variable:
            return Reader.problem if f"${read.name}" in self.claims(index) else Reader.policy
        path = os.path.normpath(self._project / read.name)
        if any(is_seeds_input(lane.problem, self._home / folder, path) for folder in (".", lane.policy.folder)):
            return Reader.problem
        if is_in_revision(lane.policy, self._home, path):
            return Reader.policy
        return self._by_claims(index, read, path)

    def _by_claims(self, index: int, read: Read, path: str) -> Reader:
        lane = self._run.plan.tasks.lanes[index]
        claims = self.claims(index).get(path, set())
        if lane.problem.referee:  # all of a game's reads are noted as a tool's
            return self._by_name(index, path)
        if Access.world in claims:
            return Reader.both if Access.policy in claims else Reader.problem
        if self._is_another_revisions(index, read, path):
            return Reader.another
        if Access.policy in claims or not (claims or is_among_others(lane)):
            return Reader.policy
        # A revision's solver starts in its own folder.
        if is_among_others(lane) and lane.policy.commit and path.startswith(os.path.join(self._home, "")):
            return Reader.problem
        return self._by_name(index, path)

    def _is_another_revisions(self, index: int, read: Read, path: str) -> bool:
        """What is read while loading is noted under a target, which revisions share. Each reads in its own folder."""
        policy = self._run.plan.tasks.lanes[index].policy
        if read.owner == index or not policy.traits.imports_python:
            return False
        if path.startswith(os.path.join(self._home, ".pairsweep", "revisions", "")):
            return True
        copy = os.path.normpath(self._home / policy.folder / os.path.relpath(path, self._home))
        return is_in_revision(policy, self._home, copy) and copy in self._paths(index)

    def _paths_of(self, index: int) -> set[str]:
        return {os.path.normpath(self._project / read.name) for read in self._of_lane(index)}

    def _by_name(self, index: int, path: str) -> Reader:
        lane = self._run.plan.tasks.lanes[index]
        if lane.opponent and is_in_revision(lane.opponent, self._home, path):
            return Reader.another
        if self._is_checkpoints(lane.policy, path) or (path in self._revisions_own and not lane.opponent):
            return Reader.policy
        name = os.path.relpath(path, self._home)
        problem = self._run.plan.tasks.lane_keys[index].problem
        if self._policy_spells(lane.policy, stem(name)):
            return Reader.both if self._problem_spells(problem, stems(name)) else Reader.policy
        if lane.opponent and self._policy_spells(lane.opponent, stem(name)):
            return Reader.both if self._problem_spells(problem, stems(name)) else Reader.another
        return Reader.problem if self._problem_spells(problem, [stem(name)]) else Reader.both

    def _is_checkpoints(self, policy: Policy, path: str) -> bool:
        if not policy.checkpoint:
            return False
        folder = Path(os.path.normpath(self._home / policy.checkpoint)).parent
        return Path(path).is_relative_to(folder) and not self._home.is_relative_to(folder)

    @cached_property
    def _revisions_own(self) -> set[str]:
        """The files that some revision read in its own folder, while nothing beside it read today's."""
        own = set()
        for index, lane in enumerate(self._run.plan.tasks.lanes):
            if lane.policy.commit:
                reads = (read for read in self._of_lane(index) if read.access == Access.read)
                paths = {os.path.normpath(self._project / read.name) for read in reads}
                copies = (path for path in paths if is_in_revision(lane.policy, self._home, path))
                folder = self._home / lane.policy.folder
                own |= {os.path.normpath(self._home / os.path.relpath(path, folder)) for path in copies} - paths
        return own

    def _policy_spells(self, policy: Policy, word: str) -> bool:
        if policy.place not in self._policy_texts:
            plan = self._run.plan
            origin = plan.origins.get(policy.grid or policy.name)
            names = set(origin.files if origin else ()).difference(*plan.code.problem_files)
            self._policy_texts[policy.place] = self._texts(names, [policy.target, policy.params])
        return self._spells(policy.place, word, self._policy_texts[policy.place])

    def _problem_spells(self, index: int, words: list[str]) -> bool:
        return any(self._spells(str(index), word, self.problem_texts(index)) for word in words)

    def _spells(self, owner: str, word: str, texts: list[bytes]) -> bool:
        if (owner, word) not in self._spelled:
            self._spelled[owner, word] = spells(word, texts)
        return self._spelled[owner, word]

    def _problem_texts(self, index: int) -> list[bytes]:
        plan = self._run.plan
        problem = plan.tasks.problems[index]
        code = plan.code
        names = code.problem_files[index] if code.problem_files else code.named.get(problem.place, [])
        return self._texts(names, [problem.declaration, problem.params])

    def _texts(self, names: Iterable[str], settings: list[object]) -> list[bytes]:
        texts = [json.dumps(settings, ensure_ascii=False).encode()]
        for name in names:
            copy = self._run.folder.code / name
            if copy.is_file() and copy.stat().st_size < LARGEST_CODE:
                texts.append(copy.read_bytes())
            elif is_code(self._project / name):
                texts.append((self._project / name).read_bytes())
        return list(map(without_symbols, texts))
