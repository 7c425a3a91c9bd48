"""TensorBoard's event files, read by TensorBoard."""

from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.scores.imported.files import File
from pairsweep.orchestrator.scores.imported.readers.curves import Curve, choose_metric, curves_sheet
from pairsweep.orchestrator.scores.imported.roles import Hints
from pairsweep.orchestrator.scores.imported.sheet import MOST_BYTES, Sheet

# A record is its length, a checksum, the event and another checksum.
_LENGTH_BYTES = 8
_FRAME_BYTES = 16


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
    from tensorboard.util.tensor_util import make_ndarray

    # TensorFlow 2 writes scalars as tensors, and may name their plugin only the first time.
    tensors = set()
    for event in _events(path):
        for value in event.summary.value:
            if value.metadata.plugin_data.plugin_name == "scalars":
                tensors.add(value.tag)
            if value.HasField("simple_value"):
                yield value.tag, event.step, value.simple_value
            elif value.tag in tensors:
                yield value.tag, event.step, make_ndarray(value.tensor).item()


def _events(path: Path) -> Iterator[Any]:
    """A file's events. TensorBoard stops silently at a bad record, which is harmless only if that is the last."""
    from tensorboard.backend.event_processing.event_file_loader import RawEventFileLoader
    from tensorboard.compat.proto.event_pb2 import Event

    size = path.stat().st_size
    if size > MOST_BYTES:
        raise BadInput(f"{path} is over the limit of {MOST_BYTES // 10**6:,} MB. Export the curve as CSV.")
    with open(path, "rb") as stream:
        end = 0
        for record in RawEventFileLoader(str(path.absolute())).Load():
            end += _FRAME_BYTES + len(record)
            yield Event.FromString(record)
        stream.seek(end)
        length = int.from_bytes(stream.read(_LENGTH_BYTES), "little")
    if end + _FRAME_BYTES + length < size or length > MOST_BYTES:
        raise BadInput(f"{path} is damaged after byte {end:,}, so the end of its curves cannot be read.")
