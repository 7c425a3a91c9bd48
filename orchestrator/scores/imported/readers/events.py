"""TensorBoard's event files, read by TensorBoard."""

from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.scores.imported.files import File
from pairsweep.orchestrator.scores.imported.readers.curves import Curve, choose_metric, curves_sheet
from pairsweep.orchestrator.scores.imported.roles import Hints
from pairsweep.orchestrator.scores.imported.sheet import MOST_BYTES, Sheet


def read_events(file: File, hints: Hints) -> Sheet:
    """The event files of one folder are one training run. Their names sort by the time that each began."""
    if not find_spec("tensorboard"):
        raise BadInput(f'{file.path} needs the tensorboard extra: pip install "pairsweep[tensorboard]"')
    logged: dict[str, list[tuple[int, float]]] = {}
    for path in sorted([file.path, *file.siblings]):
        for tag, step, value in _scalars(path):
            logged.setdefault(tag, []).append((step, value))
    if not logged:
        raise BadInput(f"{file.path} holds no scalars that TensorBoard can read.")
    metric = choose_metric(file, logged, hints)
    steps, values = np.array(logged[metric], np.float64).T
    return curves_sheet(file, {file.label: Curve(steps, values)}, metric)


def _scalars(path: Path) -> Iterator[tuple[str, int, float]]:
    from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader
    from tensorboard.util.tensor_util import make_ndarray

    if path.stat().st_size > MOST_BYTES:
        raise BadInput(f"{path} is over the limit of {MOST_BYTES // 10**6:,} MB. Export the curve as CSV.")
    # TensorFlow 2 writes scalars as tensors, and may name their plugin only the first time.
    tensors = set()
    for event in LegacyEventFileLoader(str(path.absolute())).Load():
        for value in event.summary.value:
            if value.metadata.plugin_data.plugin_name == "scalars":
                tensors.add(value.tag)
            if value.HasField("simple_value"):
                yield value.tag, event.step, value.simple_value
            elif value.tag in tensors:
                yield value.tag, event.step, make_ndarray(value.tensor).item()
