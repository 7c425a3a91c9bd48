"""Bringing an older `plan.json` up to today's format as it is read. The file itself is never rewritten."""

from typing import Any

from pairsweep.orchestrator.plan.arrangement import pairings_of
from pairsweep.orchestrator.plan.model import LaneKey
from pairsweep.workers.spec.job import Policy


def migrate(keys: dict[str, Any]) -> dict[str, Any]:
    if keys["format"] == 1:
        tasks = keys["tasks"]
        lanes = [LaneKey(*key) for key in tasks["lane_keys"]]
        policies = [Policy(**policy) for policy in tasks["policies"]]
        tasks["pairings"] = pairings_of(lanes, policies, keys["sweep"]["baseline"])
    return keys
