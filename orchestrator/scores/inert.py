"""Noticing a parameter that changes no score, which often means that the policy never reads it."""

import hashlib
import json
from collections.abc import Sequence

import numpy as np

from pairsweep.orchestrator.scores.facts import Note
from pairsweep.orchestrator.scores.model import Series
from pairsweep.orchestrator.text import listing
from pairsweep.workers.spec.job import Lane

# On fewer seeds, equal scores say little.
_FEWEST_SEEDS = 5


def inert_params(lanes: Sequence[Lane], series: Sequence[Series]) -> list[Note]:
    """A note on the params that lanes differ in alone, if those lanes always have the same scores."""
    values: dict[str, set[str]] = {}
    for name, value in (item for lane in lanes for item in lane.policy.params.items()):
        values.setdefault(name, set()).add(json.dumps(value, sort_keys=True))
    varied = [name for name, own in values.items() if len(own) > 1]
    if not varied:
        return []
    scored = [(lane, one.scores) for lane, one in zip(lanes, series, strict=True)]
    digests = [
        (lane, hashlib.sha256(np.where(np.isnan(scores), np.inf, scores + 0.0).data).digest())
        for lane, scores in scored
        if np.count_nonzero(~np.isnan(scores)) >= _FEWEST_SEEDS
    ]
    inert = [name for name in varied if _is_inert(name, digests)]
    if not inert:
        return []
    text = f"No score changed with the value of {listing(inert)}. Check that the policy reads it, or try other values."
    return [Note("inert_param", text)]


def _is_inert(name: str, digests: list[tuple[Lane, bytes]]) -> bool:
    alike: dict[str, dict[str, bytes]] = {}
    for lane, digest in digests:
        policy = lane.policy
        if name in policy.params:
            others = policy.params | {name: None}
            setting = policy.target, policy.folder, policy.checkpoint, others, lane.problem.name, str(lane.budget)
            alike.setdefault(json.dumps(setting, sort_keys=True), {})[json.dumps(policy.params[name])] = digest
    compared = [set(own.values()) for own in alike.values() if len(own) > 1]
    return bool(compared) and all(len(own) == 1 for own in compared)
