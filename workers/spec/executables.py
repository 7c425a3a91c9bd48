"""The text that a program can use when it runs, in which to look for the names of its files and variables."""

import struct
import zlib
from contextlib import suppress
from functools import lru_cache
from io import BytesIO

# A 64-bit, little-endian ELF file.
_ELF = b"\x7fELF\x02\x01"
# Where its segments are listed, the size of an entry and their number; then an entry's offset and size.
_HEADER = struct.Struct("<32xQ14xHH")
_SEGMENT = struct.Struct("<8xQ16xQ")
_ZIP = b"PK\x03\x04"
# A larger file is data.
LARGEST_CODE = 20 * 10**6


@lru_cache(maxsize=8)
def program_text(text: bytes) -> bytes:
    """Unpack a jar, and cut off what only a debugger reads, such as the folder that an executable was built in."""
    if text.startswith(_ELF):
        with suppress(struct.error, ValueError):
            start, size, count = _HEADER.unpack_from(text)
            return text[: max(sum(_SEGMENT.unpack_from(text, start + size * index)) for index in range(count))]
    return unpacked(text)


def unpacked(content: bytes) -> bytes:
    """A zip archive's members, as far as they fit in `LARGEST_CODE`. Other files stay as they are."""
    if not content.startswith(_ZIP):
        return content
    import zipfile

    # The NUL marks the whole as compiled.
    text = bytearray(b"\0")
    with suppress(zipfile.BadZipFile, zlib.error, RuntimeError, EOFError), zipfile.ZipFile(BytesIO(content)) as members:
        for member in members.infolist():
            if len(text) + member.file_size < LARGEST_CODE:
                text += members.read(member) + b"\0"
    return bytes(text)
