"""Labels that only all the files together can settle."""

from collections.abc import Mapping
from dataclasses import replace
from fnmatch import fnmatchcase

import numpy as np

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.scores.imported.long_form import LongForm
from pairsweep.orchestrator.scores.imported.sheet import quoted
from pairsweep.orchestrator.scores.model import Labels
from pairsweep.orchestrator.text import listing


def with_environments(form: LongForm) -> LongForm:
    """Make the environments that monitors watched the tasks, if there are several."""
    found = form.labels.get("environment")
    if not found or len(found.names) <= 2 or "task" in form.labels:
        return form
    return replace(form, labels=form.labels | {"task": found})


def with_groups(form: LongForm, groups: Mapping[str, str]) -> LongForm:
    """Make the policies whose names match a group's pattern that group's training runs."""
    if not groups:
        return form
    policies = form.labels["policy"]
    owners = _owners(list(policies.names), groups)
    names = list(dict.fromkeys(owners.get(name, name) for name in policies.names))
    codes = np.array([names.index(owners.get(name, name)) for name in policies.names])
    runs = form.labels.get("run") or Labels(np.zeros(len(form.scores), np.int32), [""])
    pairs, positions = np.unique(policies.codes.astype(np.int64) * len(runs.names) + runs.codes, return_inverse=True)
    run_names = {"": 0}
    run_codes = []
    for pair in pairs.tolist():
        policy = policies.names[pair // len(runs.names)]
        run = runs.names[pair % len(runs.names)]
        if policy in owners and run != policy:
            run = f"{policy} {run}".strip()
        run_codes.append(run_names.setdefault(run, len(run_names)))
    labels = {role: found for role, found in form.labels.items() if role != "lane"}
    labels["policy"] = Labels(codes[policies.codes], names)
    labels["run"] = Labels(np.array(run_codes)[positions], list(run_names))
    return replace(form, labels=labels)


def _owners(policies: list[str], groups: Mapping[str, str]) -> dict[str, str]:
    owners: dict[str, str] = {}
    for group, pattern in groups.items():
        members = [name for name in policies[1:] if fnmatchcase(name, pattern)]
        if not members:
            raise BadInput(f"--group {group}: {quoted(pattern)} matches none of {listing(policies[1:], 8)}.")
        for name in members:
            if owners.setdefault(name, group) != group:
                raise BadInput(f"--group: {quoted(name)} matches both {owners[name]} and {group}. Narrow one pattern.")
    return owners
