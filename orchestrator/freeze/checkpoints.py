"""Finding a policy's checkpoints by their pattern, and choosing those that a run plays."""

import glob
import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.plan.seeds import is_holdout
from pairsweep.orchestrator.sweep.schema import Sweep
from pairsweep.orchestrator.text import listing
from pairsweep.workers.spec.job import Policy

_FIELD = re.compile(r"(\*+|\{(?:problem|run|step)(?::\w*)?\})")


class _Place(NamedTuple):
    """What a checkpoint's path says of it."""

    problem: str | None
    run: str | None
    step: int | None


def with_checkpoints(policy: Policy, pattern: str, sweep: Sweep, home: Path) -> list[Policy]:
    """The policy at each of its checkpoints: by problem, then by training run, then by step."""
    try:
        found = _find(pattern, sweep, home)
    except BadInput as error:
        raise BadInput(f"{policy.place}: {error}") from None
    order = {name: index for index, name in enumerate(sweep.problems)}

    def rank(place: _Place) -> tuple[int, list[str | int], str, int]:
        return order.get(place.problem or "", 0), _natural(place.run or ""), place.run or "", place.step or 0

    return [
        replace(policy, checkpoint=found[at], trained_on=at.problem, training_run=at.run, training_step=at.step)
        for at in sorted(found, key=rank)
    ]


def played_checkpoints(policies: list[Policy], sweep: Sweep, set_name: str) -> list[Policy]:
    """Leave out the earlier checkpoints under `steps = "last"`, which is a holdout's default."""
    default = "last" if is_holdout(set_name) else "all"
    last = {policy.lineage: policy for policy in policies}
    played = []
    for policy in policies:
        steps = sweep.policies[policy.grid or policy.name].steps if policy.checkpoint else "all"
        if (steps or default) == "all" or last[policy.lineage] is policy:
            played.append(policy)
    return played


def _find(pattern: str, sweep: Sweep, home: Path) -> dict[_Place, str]:
    expression = _expression(pattern, sweep)
    wildcards = "*".join(map(glob.escape, _FIELD.split(pattern)[::2]))
    found: dict[_Place, str] = {}
    for path in sorted(glob.glob(wildcards, root_dir=home)):
        if not (match := expression.fullmatch(path)):
            continue
        fields = match.groupdict()
        step = int(fields["step"]) if "step" in fields else None
        place = _Place(fields.get("problem") if sweep.problems else None, fields.get("run"), step)
        if found.setdefault(place, path) != path:
            raise BadInput(
                f"{found[place]} and {path} are the same run and step. "
                "Tell them apart with {problem}, {run} or {step}, or move one away."
            )
    if not found:
        unknown = re.search(r"\{\w+\}", _FIELD.sub("", pattern))
        hint = f" {unknown[0]} is no field: those are {{problem}}, {{run}} and {{step}}." if unknown else ""
        raise BadInput(f'no file matches checkpoints = "{pattern}" in {home}.{hint}')
    if "problem" in expression.groupindex:
        _refuse_missing_problems(found, pattern, sweep)
    else:
        _refuse_mixed_problems(found, sweep)
    return found


def _expression(pattern: str, sweep: Sweep) -> re.Pattern[str]:
    parts = []
    seen = set()
    for index, part in enumerate(_FIELD.split(pattern)):
        field = part.strip("{}").partition(":")[0]
        if index % 2 == 0:
            parts.append(re.escape(part))
        elif part.startswith("*"):
            parts.append("[^/]*(?!(?<=[0-9])[0-9])")  # it never ends inside a number
        elif field in seen:
            parts.append(f"(?P={field})")
        else:
            seen.add(field)
            parts.append(f"(?P<{field}>{_field_expression(field, sweep)})")
    return re.compile("".join(parts))


def _field_expression(field: str, sweep: Sweep) -> str:
    if field == "step":
        return "[0-9]{1,18}"
    if field == "run":
        return "[^/]+?"
    if sweep.problems:
        # The longest first, or "Pong_hard_1" would be training run "hard_1" of Pong.
        return "|".join(map(re.escape, sorted(sweep.problems, key=len, reverse=True)))
    if sweep.problem and sweep.problem.gymnasium and ":" not in sweep.problem.gymnasium:
        return re.escape(sweep.problem.gymnasium)
    raise BadInput("{problem} stands for the NAME of each [problems.NAME], and this sweep has none.")


def _refuse_missing_problems(found: dict[_Place, str], pattern: str, sweep: Sweep) -> None:
    covered = {place.problem for place in found}
    if missing := [name for name in sweep.problems if name not in covered]:
        raise BadInput(f'checkpoints = "{pattern}" matches no file for {listing(missing)}.')


def _refuse_mixed_problems(found: dict[_Place, str], sweep: Sweep) -> None:
    """Refuse training runs that are named after different problems, since each would play them all."""
    runs = {place.run for place in found if place.run}
    named = []
    for name in sweep.problems:
        word = re.compile(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])")
        if not name.isdigit() and any(map(word.search, runs)):
            named.append(name)
    if len(named) > 1:
        raise BadInput(
            f"its training runs are named after {listing(named)}, but each would play every problem. "
            'Put {problem} in checkpoints, as in "{problem}_{run}".'
        )


def _natural(text: str) -> list[str | int]:
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]+)", text))]
