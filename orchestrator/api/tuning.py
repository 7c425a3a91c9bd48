"""Tuning from a script or a notebook: by pairsweep's search, or by the user's own optimiser."""

import weakref
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any, Self, Unpack

import numpy as np

from pairsweep.orchestrator.actions.tune.evaluation import evaluation
from pairsweep.orchestrator.actions.tune.request import ask_search, tuned_policy
from pairsweep.orchestrator.actions.tune.search import start_search
from pairsweep.orchestrator.api.functions import plain_params
from pairsweep.orchestrator.api.placing import PathLike, Where, driven, driver, pool_choice, progress, request_for
from pairsweep.orchestrator.errors import BadInput, Stopped
from pairsweep.orchestrator.plan.rounds import Round
from pairsweep.stats.scores import Floats, Rules

if TYPE_CHECKING:
    from pairsweep.orchestrator.api.results import Tuned
    from pairsweep.orchestrator.api.separate import Ask

MOST_AT_ONCE = 10_000


def tune(
    sweep: PathLike | Mapping[str, Any] = "sweep.toml",
    *,
    rollouts: int | None = None,
    time: str | float | None = None,
    policy: str | None = None,
    seeds: str = "tuning",
    out: PathLike | None = None,
    **where: Unpack[Where],
) -> "Tuned":
    """Search a policy's `search` or `grid`, within `rollouts` or within `time`: "10min", or a number of seconds."""
    request = request_for(sweep, seeds)
    tuning = ask_search(request, policy, rollouts, time)
    begin = partial(start_search, request, tuning, pool_choice(where), None if out is None else Path(out))
    report = driven(begin, where, request.sweep.ray)
    from pairsweep.orchestrator.api.results import Tuned

    return Tuned(report)


class Evaluator:
    """Scores a policy at params of your choosing, on one build and one pool, as one look in the ledger.

    It builds at the first call. Close it, or use it in a `with` block. It then stands for its run, as in
    `pairsweep.confirm(evaluator, params=best)`.
    """

    def __init__(
        self,
        sweep: PathLike | Mapping[str, Any] = "sweep.toml",
        policy: str | None = None,
        *,
        seeds: str = "tuning",
        out: PathLike | None = None,
        **where: Unpack[Where],
    ) -> None:
        self._request = request = request_for(sweep, seeds)
        searchable = [name for name, table in request.sweep.policies.items() if table.search or table.grid]
        self._policy = tuned_policy(request, policy, searchable)
        self._options = pool_choice(where)
        self._out = None if out is None else Path(out).absolute()
        self._where = where
        self._lock = Lock()
        self._held = ExitStack()
        self._close = weakref.finalize(self, self._held.close)
        self._ask: Ask | None = None
        self.seeds: Sequence[int] = request.sweep.seeds[seeds].values
        # The run's folder, from the first call on.
        self.path: Path | None = None

    def scores(
        self, params: Mapping[str, Any] | Sequence[Mapping[str, Any]], seeds: Iterable[int] | None = None
    ) -> Floats:
        """A score for each of these seeds, or for each of the set. `params` are laid over the policy's own.

        A failure is `failure_score`, or NaN without one. A list of params is played side by side, and gives a row
        for each. Several problems add a last axis.
        """
        listed = [params] if isinstance(params, Mapping) else list(params)
        if not 1 <= len(listed) <= MOST_AT_ONCE:
            raise BadInput(f"give from 1 to {MOST_AT_ONCE:,} sets of params at once, not {len(listed):,}.")
        round = Round(points=list(map(plain_params, listed)), seeds=self._checked(seeds))
        with self._lock, progress(self._where):
            scores = Rules(failure_score=self._request.sweep.failure_score).fill(self._play(round))
        if scores.shape[2] == 1:
            scores = scores[:, :, 0]
        return scores[0] if isinstance(params, Mapping) else scores

    def close(self) -> None:
        with progress(self._where):
            self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __fspath__(self) -> str:
        if self.path is None:
            raise BadInput("this Evaluator has scored nothing, so it has no run.")
        return str(self.path)

    def _checked(self, seeds: Iterable[int] | None) -> list[int]:
        chosen: list[int] = np.asarray(list(self.seeds if seeds is None else seeds)).tolist()
        known = self.seeds if isinstance(self.seeds, range) else set(self.seeds)
        if strangers := [seed for seed in chosen if not (isinstance(seed, int) and seed in known)]:
            name = self._request.seed_set
            raise BadInput(f"seed {strangers[0]!r} is not among seeds.{name}, and the ledger counts only those.")
        if not chosen or len(set(chosen)) < len(chosen):
            raise BadInput("give at least one seed, and none twice.")
        return chosen

    def _play(self, round: Round) -> Floats:
        if not self._close.alive:
            raise Stopped("this Evaluator is closed. Make another.")
        try:
            if self._ask is None:
                begin = partial(evaluation, self._request, self._policy, round.points[0], self._options, self._out)
                self._ask = self._held.enter_context(driver(begin, self._where, self._request.sweep.ray))
                self.path = self._ask(lambda opened: opened.run.path.absolute())
            return self._ask(lambda opened: opened.play(round))
        except BaseException as error:
            # Its slots may be in the middle of a round. The driver's own clean-up decides what is raised.
            self._close.detach()
            self._held.__exit__(type(error), error, error.__traceback__)
            raise
