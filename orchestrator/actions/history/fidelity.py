"""An earlier version must repeat its stored scores. That shows a change in what it reads, however it finds it."""

from contextlib import suppress

import numpy as np

from pairsweep.orchestrator.actions.history.finding import Found, look_up_version
from pairsweep.orchestrator.actions.history.problems import OneProblem
from pairsweep.orchestrator.actions.history.recording import decided_reads, describe, stored_scores
from pairsweep.orchestrator.errors import PairsweepError
from pairsweep.orchestrator.freeze.reads import RunReads
from pairsweep.orchestrator.freeze.replays import repeats_itself, unseen_change
from pairsweep.orchestrator.notices import notice
from pairsweep.orchestrator.scores.drift import has_moved
from pairsweep.orchestrator.store.altered import altered_versions, write_altered
from pairsweep.orchestrator.store.history import Play, Record, shared_rows
from pairsweep.orchestrator.store.run import Run
from pairsweep.orchestrator.text import command, listing
from pairsweep.workers.spec.text import one_line
from pairsweep.workers.spec.variables import IGNORED, is_setting


def check_versions(run: Run) -> None:
    """Record which of a finished run's earlier versions were not as they had been."""
    plan = run.plan
    record = describe(run, decided_reads(run))
    table = stored_scores(run)
    assert table is not None
    reasons = {}
    for policy in {policy.name: policy for policy in plan.tasks.policies}.values():
        name = plan.sweep.policies[policy.grid or policy.name].version
        found = look_up_version(name, run.home) if name else None
        if found and (reason := _Check(run, record, table, policy.name, found).reason()):
            as_now = command("run", "--against", f"{run.path}:{policy.name}")
            reasons[policy.name] = f"{reason}\nTo take it as it is now:\n  {as_now}"
    write_altered(run, reasons)


class _Check:
    """One policy of a run, beside the version that it stands for."""

    def __init__(self, run: Run, record: Record, table: np.ndarray, policy: str, found: Found) -> None:
        self._run = run
        self._record = record
        self._table = table
        self._policy = policy
        self._found = found
        self._then = found.version.record
        self._name = found.version.name
        self._lanes = [lane for lane, play in enumerate(record.plays) if play.policy == policy]
        self._variables = self._other_variables()

    def _other_variables(self) -> list[str]:
        """The settings that it may have read and that differ, but for those that a newer policy's code names."""
        if not any(self._record.plays[lane].inherits for lane in self._lanes):
            return []
        differing = {name for name, _ in self._record.variables.items() ^ self._then.variables.items()}
        explained = {name for play in self._record.plays for name in play.variables}
        return sorted(filter(is_setting, differing - explained))

    def reason(self) -> str | None:
        pairs = {lane: pair for lane in self._lanes if len((pair := self._then_and_now(lane))[0])}
        if not pairs:
            return self._as_in_sources() if self._policy in self._run.plan.reused else self._without_shared_seeds()
        return next(filter(None, (self._compared(lane, *pair) for lane, pair in pairs.items())), None)

    def _then_and_now(self, lane: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The seeds that it has played before under the same conditions, with both scores."""
        then = self._then
        columns = [index for index, play in enumerate(then.plays) if self._is_same(play, lane)]
        if not (columns and then.scored) or then.opponent or self._record.opponent:
            return np.empty(0), np.empty(0), np.empty(0)
        stored = self._found.history.scores(then)
        old, new = shared_rows(stored, self._table)
        # A score may depend on the other seeds of its cohort.
        if self._run.plan.tasks.lanes[lane].batch and not np.array_equal(stored["seed"], self._table["seed"]):
            old, new = old[:0], new[:0]
        return old["seed"], old["score"][:, columns[0]], new["score"][:, lane]

    def _is_same(self, then: Play, lane: int) -> bool:
        """Whether a stored play is the version's, with a lane's limits and problem."""
        now = self._record.plays[lane]
        is_alike = then.key == now.key or (then.recipe and then.recipe == now.recipe)
        if then.policy != self._found.version.policy or not is_alike:
            return False
        return not OneProblem(self._found.history, self._record, now.problem).admit(self._then, then.problem)

    def _compared(self, lane: int, seeds: np.ndarray, before: np.ndarray, after: np.ndarray) -> str | None:
        # A stored failure may have been a timeout on a busy machine.
        differing = seeds[(before != after) & ~np.isnan(before)].tolist()
        if differing and self._is_steady(lane, differing):
            what = f"{self._name} scores otherwise than it did on {len(differing):,} of {len(seeds):,} seeds"
            return f"{what}, though it repeats itself today. {self._suspects()}"
        if self._variables:
            is_other = has_moved(before, after)
        else:  # the machine's load moves both sides alike
            is_other = has_moved(before, after, beyond_load=True) and not self._is_slight(lane, after - before)
        if is_other:
            return f"The scores of {self._name} have moved by more than its noise since its run. {self._suspects()}"
        return None

    def _is_slight(self, lane: int, changes: np.ndarray) -> bool:
        """Whether its mean has moved by less than half of its distance from each other policy's."""
        scores = np.ma.masked_invalid(self._table["score"])
        problem = self._record.plays[lane].problem
        plays = enumerate(self._record.plays)
        others = [other for other, play in plays if play.problem == problem and other not in self._lanes]
        distances = abs((scores[:, others] - scores[:, [lane]]).mean(axis=0)).filled(0)
        return bool(np.isfinite(changes).all() and (abs(changes.mean()) < distances / 2).all())

    def _is_steady(self, lane: int, seeds: list[int]) -> bool:
        plan = self._run.plan
        name = self._policy
        if name in plan.clocked or plan.environment.pool == "cluster":
            return False
        notice(one_line(f"{name} did not repeat its stored scores. Playing it again, to see if it watches the clock"))
        return repeats_itself(self._run, lane, seeds)

    def _suspects(self) -> str:
        if self._variables:
            return f"It may read {self._listed_variables()}, which changed. Set the environment as it was."
        return "Something that it reads has changed, such as a file outside the project or a package."

    def _listed_variables(self) -> str:
        return listing([f"${name}" for name in self._variables])

    def _as_in_sources(self) -> str | None:
        """What was found in the runs that its rows were copied from. Reuse has its own check of what came after."""
        for copied in self._run.plan.copies:
            with suppress(PairsweepError, OSError):
                source = Run.open(self._run.home / copied.run)
                altered = altered_versions(source)
                lanes = (source.plan.tasks.lanes[copied.lanes[lane]] for lane in self._lanes if lane in copied.lanes)
                if any(lane.policy.name in altered for lane in lanes):
                    return f"{self._name} is reused from {copied.run}, where it was not as it had been."
        return None

    def _without_shared_seeds(self) -> str | None:
        """Replay it in its own run. If that is gone or its data has changed, a changed variable leaves a doubt."""
        if run := self._found.run:
            plays = enumerate(self._then.plays)
            lanes = [lane for lane, play in plays if self._found.version.policy == play.policy or self._then.opponent]
            if not RunReads(run).changes(lanes):
                change = unseen_change(run, lanes, always=not self._then.opponent)
                return change and f"In {run.path}, {change}"
        if not self._variables:
            return None
        return (
            f"{self._name} may read {self._listed_variables()}, which changed, and has no scores to check it by. "
            f"Set the environment as it was, or list in {IGNORED} what cannot change a score."
        )
