"""Whether a model was trained under VecNormalize, and where its statistics are."""

import gc
import pickle
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from pairsweep.workers.players.sb3.loading import is_model, parts
from pairsweep.workers.spec.faults import SetupFault

_OPT_OUT = "If it needs none, or normalises for itself, set normalize = false."
_SHARED_NAMES = ("vecnormalize.pkl", "vec_normalize.pkl", "*/vecnormalize.pkl")
_MOST_OBJECTS = 100_000


def was_normalised(model: Any) -> bool:
    """Whether the last observation that a model saved shows that it was trained under VecNormalize."""
    if model._last_original_obs is None:
        return False
    if not hasattr(model, "replay_buffer"):
        return True
    if model._last_obs is None:
        return False
    # An off-policy model keeps an "original" observation either way, so only an impossible one is proof.
    originals = parts(model._last_original_obs)
    spaces = parts(model.observation_space)
    for name, seen in parts(model._last_obs).items():
        original = originals[name]
        if seen.dtype.kind != "f":
            continue
        if seen.dtype != original.dtype or seen.shape != original.shape:
            return True
        if hasattr(spaces[name], "low") and _within(original, spaces[name]) and not _within(seen, spaces[name]):
            return True
    return False


def _within(values: Any, space: Any) -> bool:
    return bool(((space.low <= values) & (values <= space.high)).all())


def statistics_for(model: Any, checkpoint: Path | None, seems: Callable[[Any], bool]) -> Any:
    """The VecNormalize that a model needs, or None. Raises `SetupFault` if that is missing or in doubt.

    `seems` weighs the traces in a model that has no proof.
    """
    proven = was_normalised(model)
    if not proven and not hasattr(model, "replay_buffer") and model._last_obs is not None:
        return None
    own, shared = _candidates(checkpoint) if checkpoint else ([], [])
    if not (files := own or shared):
        if proven or seems(model):
            raise _missing(checkpoint, proven)
        return None
    statistics = _read(files, checkpoint)
    if not statistics.norm_obs:
        return None
    if not (proven or own or _explains(statistics, model)):
        mend = f"If it was, rename the file to {_own_names(checkpoint or Path())[0]}. If not, set normalize = false."
        raise SetupFault(f"cannot tell whether {_name(checkpoint)} was trained with {files[0].name}. {mend}")
    return statistics


def _missing(checkpoint: Path | None, proven: bool) -> SetupFault:
    mend = 'Give it as checkpoints = "model.zip", with vecnormalize.pkl beside it.'
    if checkpoint:
        mend = f"Save them beside it as {_own_names(checkpoint)[0]} or vecnormalize.pkl."
    return SetupFault(f"{_name(checkpoint)} {_trained(proven)}, and has no statistics. {mend} {_OPT_OUT}")


def _trained(proven: bool) -> str:
    return f"{'was' if proven else 'may have been'} trained under VecNormalize"


def _read(files: list[Path], checkpoint: Path | None) -> Any:
    if len(files) > 1:
        raise SetupFault(f"{files[0]} and {files[1]} could both be the statistics of {_name(checkpoint)}. Keep one.")
    statistics = pickle.loads(files[0].read_bytes())
    if not hasattr(statistics, "normalize_obs"):
        raise SetupFault(f"{files[0]} is not a saved VecNormalize.")
    return statistics


def _name(checkpoint: Path | None) -> str:
    return checkpoint.name if checkpoint else "its model"


def _own_names(checkpoint: Path) -> list[str]:
    """As `CheckpointCallback` names a checkpoint's statistics, and then as people do."""
    stem = checkpoint.name.removesuffix(".zip")
    names = [f"{stem}_vecnormalize.pkl", f"{stem}_vec_normalize.pkl"]
    if match := re.fullmatch(r"(.*)_(\d+_steps)", stem):
        names.insert(0, f"{match[1]}_vecnormalize_{match[2]}.pkl")
    return names


def _candidates(checkpoint: Path) -> tuple[list[Path], list[Path]]:
    """The files that are named after this checkpoint, or else those that serve its whole folder."""
    folder = checkpoint.parent
    if own := [folder / name for name in _own_names(checkpoint) if (folder / name).is_file()]:
        return own, []
    return [], [file for pattern in _SHARED_NAMES for file in sorted(folder.glob(pattern))]


def _explains(statistics: Any, model: Any) -> bool:
    """Whether the last observation that a model saw is much nearer to the normalised original than to the original."""
    original = model._last_original_obs
    if original is None or model._last_obs is None:
        return False

    def distance(values: Any) -> float:
        return sum(float(np.abs(parts(values)[name] - seen).sum()) for name, seen in parts(model._last_obs).items())

    return distance(statistics.normalize_obs(original)) < distance(original) / 4


def refuse_unnormalised(
    policy: Any, given: Callable[[Any], bool] = lambda model: False, seems: Callable[[Any], bool] = lambda model: False
) -> None:
    """Raise if the user's own code holds a model that was trained under VecNormalize, and nothing to normalise with.

    `given` tells whether its observations come normalised, and `seems` weighs the traces in a model that has no proof.
    """
    if "stable_baselines3" not in sys.modules:
        return
    held = list(_held_by(policy))
    if any(_is_statistics(value) or type(value).__name__ == "VecNormalize" for value in held):
        return
    for model in filter(is_model, held):
        if model.get_vec_normalize_env():
            continue
        proven = was_normalised(model)
        if (proven or seems(model)) and not given(model):
            raise given_none(proven)


def given_none(proven: bool) -> SetupFault:
    mend = 'Use agent = "sb3:ALGORITHM" or return the model itself, and they are found beside the checkpoint.'
    return SetupFault(f"its model {_trained(proven)}, and is given no statistics. {mend} {_OPT_OUT}")


def unseen(proven: bool) -> SetupFault:
    doubt = "its inputs come from no VecNormalize, and from no Gymnasium environment in its process"
    return SetupFault(f"its model {_trained(proven)}, and {doubt}. {_OPT_OUT}")


def normalises(env: Any, model: Any) -> bool:
    """Whether an environment has statistics among its wrappers. Raises `SetupFault` if they cannot be the model's."""
    held = list(filter(_is_statistics, _held_by(env)))
    if held:
        refuse_fresh(held, model)
    return bool(held)


def refuse_fresh(statistics: Iterable[Any], model: Any) -> None:
    """Raise unless some of these have counted half of a model's training, as those of a new wrapper have not."""
    count = max(getattr(part, "count", 0) for part in statistics)
    if count < model.num_timesteps / 2:
        raise SetupFault(
            f"its model was trained for {model.num_timesteps:,} steps, and is given statistics of only {count:,.0f} "
            "observations. Load those of its training, or set normalize = false if these are meant."
        )


def _is_statistics(value: Any) -> bool:
    # Those of rewards are scalars.
    return type(value).__name__ == "RunningMeanStd" and np.ndim(getattr(value, "mean", 0)) > 0


def _held_by(root: Any) -> Iterator[Any]:
    """The objects that `root` leads to, through attributes, closures and the globals that its code names."""
    queue = [root]
    seen = {id(root)}
    for value in queue:
        yield value
        for other in _referents(value):
            if id(other) not in seen and len(seen) < _MOST_OBJECTS:
                seen.add(id(other))
                queue.append(other)


def _referents(value: Any) -> list[Any]:
    # The bounds of a space would pass for means.
    if isinstance(value, ModuleType) or is_model(value) or type(value).__module__.startswith("gymnasium.spaces"):
        return []
    if not isinstance(value, FunctionType | type):
        return gc.get_referents(value)
    file = getattr(sys.modules.get(value.__module__), "__file__", None)
    if not file or file.startswith((sys.prefix, sys.base_prefix)):
        return []
    if isinstance(value, type):
        return [*vars(value).values(), *value.__bases__]
    named = [value.__globals__.get(name) for name in value.__code__.co_names]
    return [value.__closure__, value.__defaults__, value.__kwdefaults__, *named]
