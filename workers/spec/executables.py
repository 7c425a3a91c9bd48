"""The part of an executable that it can use when it runs."""

import struct
from contextlib import suppress
from functools import lru_cache

# A 64-bit, little-endian ELF file.
_ELF = b"\x7fELF\x02\x01"
# Where its segments are listed, the size of an entry and their number; then an entry's offset and size.
_HEADER = struct.Struct("<32xQ14xHH")
_SEGMENT = struct.Struct("<8xQ16xQ")


@lru_cache(maxsize=8)
def without_symbols(text: bytes) -> bytes:
    """Cut off what only a debugger reads, such as the folder that it was built in. Other files stay whole."""
    if text.startswith(_ELF):
        with suppress(struct.error, ValueError):
            start, size, count = _HEADER.unpack_from(text)
            return text[: max(sum(_SEGMENT.unpack_from(text, start + size * index)) for index in range(count))]
    return text
