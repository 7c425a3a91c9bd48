"""The evaluations.npz that Stable-Baselines3's EvalCallback writes for one training run. It records no seeds."""

import io
import math
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path

import numpy as np

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.scores.imported.sheet import MOST_BYTES, Sheet, check_size, read_bytes, repeated
from pairsweep.workers.rows.columns import numbers

_MEASURES = {"results": "score", "successes": "is_success", "ep_lengths": "steps"}


def read_evaluations(file: Path, run: str) -> Sheet:
    expected = f"{file} is not an evaluations.npz of Stable-Baselines3"
    arrays = _arrays(file, expected)
    steps = arrays.get("timesteps")
    results = arrays.get("results")
    if steps is None or results is None or steps.ndim != 1 or steps.shape != results.shape[:1]:
        raise BadInput(f'{expected}: it needs "timesteps", and a row of "results" for each.')
    if sum(length > 1 for length in results.shape[1:]) > 1:
        raise BadInput(f'{file}: "results" has the shape {results.shape}, so an episode has several. Save one of them.')
    if any(array.dtype.kind not in "biuf" for array in arrays.values()):
        raise BadInput(f"{expected}: its arrays must hold numbers.")
    if len(np.unique(steps)) < len(steps):
        raise BadInput(f'{file}: "timesteps" has a duplicate, so it is not one training run. Split the file.')
    check_size(file, results.size)
    episodes = math.prod(results.shape[1:])
    columns = {
        "run": repeated(run, results.size),
        "checkpoint": numbers(np.repeat(steps.astype(np.int64), episodes)),
    }
    for name, header in _MEASURES.items():
        if name in arrays and arrays[name].size == results.size and arrays[name].shape[:1] == steps.shape:
            columns[header] = numbers(arrays[name].astype(np.float64).ravel())
    return Sheet(file, columns, lambda row: f"results[{row // episodes}, {row % episodes}]", settled=True)


def _arrays(file: Path, expected: str) -> dict[str, np.ndarray]:
    data = io.BytesIO(read_bytes(file))
    try:
        if sum(member.file_size for member in zipfile.ZipFile(data).infolist()) > MOST_BYTES:
            raise BadInput(f"{file} unpacks to over the limit of {MOST_BYTES // 10**6:,} MB.")
        data.seek(0)
        with np.load(data, allow_pickle=False) as archive:
            arrays = {name: np.asarray(archive[name]) for name in ("timesteps", "results") if name in archive}
            for name in {"successes", "ep_lengths"} & set(archive):
                # These are pickled if their rows differ in length, and the scores do not need them.
                with suppress(ValueError):
                    arrays[name] = np.asarray(archive[name])
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        why = "it holds pickled objects, which could run code" if "pickle" in str(error) else error
        raise BadInput(f"{expected}: {why}.") from None
    return arrays
