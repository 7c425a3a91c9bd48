"""Arrow arrays to and from plain values.

`pa.array`, `pa.scalar` and `to_numpy` import pandas wherever it is installed, which would add a third of a
second to every command. These build on buffers instead.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

# Before pyarrow 26, `to_pandas_dtype` needs pandas.
_DTYPES = {pa.from_numpy_dtype(dtype): dtype for dtype in map(np.dtype, "?bhiqBHIQefd")}


def _bits(flags: NDArray[np.bool_]) -> pa.Buffer:
    return pa.py_buffer(np.packbits(flags, bitorder="little"))


def numbers(values: NDArray[Any], valid: NDArray[np.bool_] | None = None) -> pa.Array:
    data = _bits(values) if values.dtype == np.bool_ else pa.py_buffer(np.ascontiguousarray(values))
    buffers = [None if valid is None else _bits(valid), data]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def _offsets(lengths: Sequence[int]) -> NDArray[np.int32]:
    return np.cumsum([0, *lengths], dtype=np.int32)


def texts(values: Sequence[str | bytes | None], kind: pa.DataType | None = None) -> pa.Array:
    """A string array, or one of `kind`."""
    parts = [value.encode(errors="replace") if isinstance(value, str) else value or b"" for value in values]
    valid = _bits(np.array([value is not None for value in values], dtype=bool))
    buffers = [valid, pa.py_buffer(_offsets([len(part) for part in parts])), pa.py_buffer(b"".join(parts))]
    return pa.Array.from_buffers(kind or pa.string(), len(values), buffers)


def maps(values: Sequence[Mapping[str, Any] | None], kind: pa.MapType) -> pa.Array:
    filled = [value for value in values if value]
    items = [item for value in filled for item in value.values()]
    return pa.MapArray.from_arrays(
        numbers(_offsets([len(value or ()) for value in values])),
        texts([key for value in filled for key in value]),
        texts(items) if kind.item_type == pa.string() else numbers(np.array(items, dtype=float)),
        type=kind,
    )


def to_numpy(array: pa.Array, null: float = np.nan) -> NDArray[Any]:
    """A numeric array's values, without a copy unless it has nulls. Those become `null`."""
    dtype = _DTYPES[array.type]
    valid, data = array.buffers()
    stop = array.offset + len(array)
    if not len(array):
        return np.empty(0, dtype)
    if dtype == np.bool_:
        values = np.unpackbits(np.frombuffer(data, np.uint8), count=stop, bitorder="little").view(bool)
    else:
        values = np.frombuffer(data, dtype, stop)
    if array.null_count:
        known = np.unpackbits(np.frombuffer(valid, np.uint8), count=stop, bitorder="little").view(bool)
        values = np.where(known, values, null)
    return values[array.offset :]
