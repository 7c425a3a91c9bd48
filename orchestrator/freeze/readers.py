"""Was it the policy or the problem that read a file?

Most reads say so. One by native code, or beside a judge or a referee, does not. It is the policy's alone only if the
problem neither names the file nor opens it when it is played apart from the policy (`apart.py`).
"""

import json
import os
from collections.abc import Callable, Iterable
from enum import Enum, auto
from functools import cache
from pathlib import Path

from pairsweep.orchestrator.freeze.mentions import is_code
from pairsweep.orchestrator.store.openers import Opener, known_openers
from pairsweep.orchestrator.store.run import Run
from pairsweep.workers.spec.executables import LARGEST_CODE, program_text
from pairsweep.workers.spec.job import Lane, Policy
from pairsweep.workers.spec.reads import ABSENT, Access, Read
from pairsweep.workers.spec.stems import shape, spells, stem
from pairsweep.workers.spec.targets import revision_root
from pairsweep.workers.spec.words import is_seeds_input

CLAIMS = (Access.world, Access.policy, Access.unclaimed, Access.judge, Access.solver)
# Any text holds a shorter word by chance.
_SHORTEST_STEM = 3


class Reader(Enum):
    policy = auto()
    problem = auto()
    both = auto()
    # The opponent, or another revision of the policy.
    another = auto()
    # The problem has not been played apart yet, so it may be both's.
    undecided = auto()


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
        self._openers = cache(lambda problem: known_openers(self._home, run.plan.code.problems[problem]))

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
        if heard := self.as_heard(index, path):
            return heard
        if lane.problem.referee:  # all of a game's reads are noted as a tool's
            return self.by_opener(index, path, is_policys=False)
        if Access.world in claims:
            return Reader.both if Access.policy in claims else Reader.problem
        if self._is_another_revisions(index, read, path):
            return Reader.another
        if is_among_others(lane):
            # A revision's solver starts in its own folder.
            if lane.policy.commit and not claims and path.startswith(os.path.join(self._home, "")):
                return Reader.problem
            return self.by_opener(index, path, is_policys=Access.policy in claims)
        # What an agent opens through Python, its world may open natively too.
        if Access.unclaimed in claims or (lane.problem.traits.has_world and _found_a_file(read)):
            return self.by_opener(index, path, is_policys=Access.unclaimed not in claims)
        return Reader.policy

    def as_heard(self, index: int, path: str) -> Reader | None:
        """Who was heard to open a file, where a command runs beside a judge or a referee."""
        lane = self._run.plan.tasks.lanes[index]
        claims = self.claims(index).get(path, set())
        if Access.judge in claims or (Access.solver in claims and Access.world in claims and not lane.problem.referee):
            return Reader.both if Access.solver in claims else Reader.problem
        return Reader.policy if Access.solver in claims else None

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

    def by_opener(self, index: int, path: str, *, is_policys: bool) -> Reader:
        """Decide by what the problem opened when it was played apart. `is_policys` if that much is known."""
        lane = self._run.plan.tasks.lanes[index]
        if lane.opponent and is_in_revision(lane.opponent, self._home, path):
            return Reader.another
        if self._is_checkpoints(lane.policy, path):
            return Reader.policy
        name = os.path.relpath(path, self._home)
        problem = self._run.plan.tasks.lane_keys[index].problem
        opener = self._openers(problem).get(shape(name))
        return self._weighed(index, name, opener, is_policys) if opener else Reader.undecided

    def _weighed(self, index: int, name: str, opener: Opener, is_policys: bool) -> Reader:
        lane = self._run.plan.tasks.lanes[index]
        problem = self._run.plan.tasks.lane_keys[index].problem
        owner = Reader.policy if is_policys else self._owner(lane, name, opener)
        # The problem may open it only on other seeds.
        spelling = os.path.basename(name) if is_policys or opener is Opener.policy else _spelling(name)
        if opener in (Opener.problem, Opener.both) or self._problem_spells(problem, spelling):
            return Reader.both if owner else Reader.problem
        if opener is Opener.unknown and not _is_given(lane.policy, name):
            return Reader.policy if is_policys and not is_among_others(lane) else Reader.both
        return owner or Reader.both

    def _owner(self, lane: Lane, name: str, opener: Opener) -> Reader | None:
        """The policy or its opponent, if either names a file or was seen to open it."""
        if self._policy_spells(lane.policy, _spelling(name)):
            return Reader.policy
        if lane.opponent and self._policy_spells(lane.opponent, _spelling(name)):
            return Reader.another
        return Reader.policy if opener in (Opener.policy, Opener.both) else None

    def _is_checkpoints(self, policy: Policy, path: str) -> bool:
        if not policy.checkpoint:
            return False
        checkpoint = Path(os.path.normpath(self._home / policy.checkpoint))
        own = checkpoint if self._home.is_relative_to(checkpoint.parent) else checkpoint.parent
        return Path(path).is_relative_to(own) and not self._home.is_relative_to(own)

    def _policy_spells(self, policy: Policy, word: str) -> bool:
        if policy.place not in self._policy_texts:
            plan = self._run.plan
            origin = plan.origins.get(policy.grid or policy.name)
            names = set(origin.files if origin else ()).difference(*plan.code.problem_files)
            self._policy_texts[policy.place] = self._texts(names, [policy.target, policy.params])
        return self._spells(policy.place, word, self._policy_texts[policy.place])

    def _problem_spells(self, index: int, word: str) -> bool:
        return self._spells(str(index), word, self.problem_texts(index))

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
        return list(map(program_text, texts))


def _found_a_file(read: Read) -> bool:
    return read.access == Access.read and read.digest != ABSENT


def _spelling(name: str) -> str:
    """What code must hold of a file's name, of which it may compute the rest."""
    return word if len(word := stem(name)) >= _SHORTEST_STEM else os.path.basename(name)


def _is_given(policy: Policy, name: str) -> bool:
    """Whether the sweep itself says that a file is the policy's."""
    return os.path.basename(name) in json.dumps([policy.target, policy.params], ensure_ascii=False)
