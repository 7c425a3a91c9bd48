"""Functions and classes from a script or a notebook, stored as files so that a plan can freeze them."""

import hashlib
import os
import pickle
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np
from pydantic import TypeAdapter, ValidationError

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.files import replace_file
from pairsweep.orchestrator.store.cache import cache_folder
from pairsweep.orchestrator.sweep.schema import Params
from pairsweep.workers.spec.kinds import POLICY_KINDS, PROBLEM_TARGETS

_TARGETS = {*PROBLEM_TARGETS, *(name for name, kind in POLICY_KINDS.items() if kind.imports_python)}


def with_targets(keys: Mapping[str, Any], home: Path) -> dict[str, Any]:
    """A sweep's keys, with "file:name" in place of each object that was given directly."""
    keys = _plain(dict(keys))

    def table(value: Any) -> Any:
        if not isinstance(value, Mapping):
            return value
        return {key: _target(item, home) if key in _TARGETS else item for key, item in value.items()}

    named = {group: keys[group] for group in ("policies", "problems") if isinstance(keys.get(group), Mapping)}
    stored = {group: {name: table(value) for name, value in tables.items()} for group, tables in named.items()}
    return {**keys, **stored, "problem": table(keys.get("problem"))}


def plain_params(params: Mapping[str, Any]) -> dict[str, Any]:
    """Params as a sweep file would hold them."""
    try:
        return TypeAdapter(Params).validate_python(_plain(params))
    except ValidationError as invalid:
        raise BadInput(f"params: {invalid.errors()[0]['msg'].removeprefix('Value error, ')}") from None


def _plain(value: Any) -> Any:
    """Numpy's numbers and arrays, and paths, as a sweep file would hold them."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if type(value) is dict:
        return {key: _plain(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return [_plain(item) for item in value]
    return str(value) if isinstance(value, Path) else value


def _target(thing: Any, home: Path) -> str | None:
    if thing is None or isinstance(thing, str):
        return thing
    name = getattr(thing, "__name__", type(thing).__name__)
    try:
        pickled = cloudpickle.dumps(thing)
    except Exception as error:
        raise BadInput(f"{name} cannot be sent to a worker: {error}. Create that inside the function.") from None
    # Hosts must find the modules that this process does, such as those beside its script.
    installed = (sys.prefix, sys.base_prefix)
    own = [
        entry for entry in map(os.path.abspath, sys.path) if os.path.isdir(entry) and not entry.startswith(installed)
    ]
    data = pickle.dumps(([os.path.relpath(entry, home) for entry in own], pickled))
    path = cache_folder(home) / "functions" / f"{hashlib.sha256(data).hexdigest()[:16]}.pickle"
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        replace_file(path, data)
    return f"{path.relative_to(home)}:{name}"
