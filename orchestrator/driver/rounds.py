"""Where a round stands in its tuning run, and what it takes over from the round before."""

from dataclasses import dataclass, replace
from time import monotonic

from pairsweep.orchestrator.driver.scheduler import Scheduler
from pairsweep.orchestrator.store.status import Progress
from pairsweep.workers.spec.job import Job
from pairsweep.workers.spec.reads import Sighting


@dataclass(frozen=True)
class Place:
    # Such as "round 3 of 8".
    stage: str
    # The rollouts of earlier rounds, and of all that are planned so far.
    before: int
    planned: int
    # When a search that is limited by time ends, by `time.monotonic`.
    until: float | None = None
    # The scheduler of the round before, whose slots are still there.
    previous: Scheduler | None = None

    def widen(self, progress: Progress) -> Progress:
        """A round's progress as that of the whole search."""
        finished = self.before + progress.finished
        left = (self.planned - finished) / progress.per_second if progress.per_second else None
        if self.until:
            left = max(self.until - monotonic(), 0)
        return replace(progress, finished=finished, planned=self.planned, seconds_left=left, stage=self.stage)


def by_target(sightings: tuple[Sighting, ...], job: Job) -> tuple[Sighting, ...]:
    """Credit what lanes read to their policy's code, since lanes' numbers last only a round."""
    credited = []
    for sighting in sightings:
        owner = sighting.read.owner
        target = owner if isinstance(owner, str) else job.lanes[owner].policy.target
        credited.append(sighting._replace(read=sighting.read._replace(owner=target)))
    return tuple(credited)
