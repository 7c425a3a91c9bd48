"""Which of the driver's environment variables a sweep takes to other machines."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from pairsweep.orchestrator.freeze.reads import code_texts
from pairsweep.orchestrator.plan.model import Plan
from pairsweep.workers.spec.variables import is_secret_variable, is_setting, mentioned


class Travelling(NamedTuple):
    values: dict[str, str]
    # Secrets stay here, so the other machine must have its own.
    secrets: list[str]


def travelling_variables(plan: Plan, frozen: Mapping[str, bytes], project: Path) -> Travelling:
    """The settings that a sweep's policies asked for as they loaded, or that its code names."""
    texts = code_texts(plan, frozen.values(), project)
    names = sorted(mentioned(filter(is_setting, os.environ), texts) | (os.environ.keys() & plan.code.settings))
    secrets = [name for name in names if is_secret_variable(name, os.environ[name])]
    return Travelling({name: os.environ[name] for name in names if name not in secrets}, secrets)
