"""Loading the checkpoint of `agent = "sb3:ALGORITHM"`, and knowing a model when one sees it."""

import sys
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from pairsweep.workers.spec.faults import SetupFault
from pairsweep.workers.spec.job import SB3
from pairsweep.workers.spec.text import suggestion

# Only training needs these. Schedules may not unpickle under another Python, and a replay buffer takes gigabytes.
_FOR_TRAINING = {"learning_rate": 0.0, "lr_schedule": lambda _: 0.0, "clip_range": lambda _: 0.0, "buffer_size": 1}
_NO_REPLAY: dict[str, Any] = {"replay_buffer_class": None, "replay_buffer_kwargs": {}, "optimize_memory_usage": False}


def is_model(value: Any) -> bool:
    module = sys.modules.get("stable_baselines3.common.base_class")
    return module is not None and issubclass(type(value), module.BaseAlgorithm)


def parts(value: Any) -> dict[Any, Any]:
    """The entries of a dict observation or space. Anything else is a single entry."""
    entries = getattr(value, "spaces", value)
    return entries if isinstance(entries, dict) else {None: value}


def loader(target: str) -> Callable[..., Any]:
    """The function that loads a checkpoint of the algorithm that `target` names."""
    name = target.removeprefix(SB3)
    if not find_spec("stable_baselines3"):
        raise SetupFault(f"{target} needs Stable-Baselines3. pip install stable-baselines3")
    known: dict[str, Any] = {}
    for package in filter(find_spec, ("stable_baselines3", "sb3_contrib")):
        known |= {key: value for key, value in vars(import_module(package)).items() if hasattr(value, "load")}
        if name in known:
            break
    else:
        contrib = "" if find_spec("sb3_contrib") else " For those of sb3-contrib, pip install sb3-contrib"
        raise SetupFault(f'Stable-Baselines3 has no algorithm "{name}". {suggestion(name, known)}{contrib}')
    # Loading makes an optimiser, and PyTorch's first one imports for seconds. Here that comes before the host forks.
    torch = import_module("torch")
    torch.optim.Adam([torch.zeros(1)])

    def load(path: str, **params: Any) -> Any:
        return known[name].load(path, **{"device": "cpu", "custom_objects": _FOR_TRAINING | _NO_REPLAY} | params)

    return load
