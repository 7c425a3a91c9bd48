"""A mirror's URL. This module is light, since every command that takes a run asks it."""

import re
from contextlib import suppress
from urllib.parse import parse_qs, urlsplit

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.files import replace_file
from pairsweep.orchestrator.store.folder import RunFolder


def is_url(text: object) -> bool:
    return isinstance(text, str) and bool(re.match(r"[a-z][a-z0-9+]*://", text))


def checked_url(url: str) -> str:
    """Raises `BadInput` unless this is a URL that may be stored and printed."""
    try:
        parts = urlsplit(url)
    except ValueError as error:
        raise BadInput(f"the mirror's URL is not valid: {error}.") from None
    if re.search(r"://[^/@]*:[^@]*@", url) or "sig" in parse_qs(parts.query):
        raise BadInput("a mirror's URL is stored and printed, so it cannot hold a key. Put the key in the environment.")
    if not is_url(url):
        raise BadInput(f'a mirror is a URL, such as s3://bucket/planner-1 or file:///mnt/planner-1, not "{url}".')
    return url


def mirror_of(folder: RunFolder) -> str | None:
    with suppress(FileNotFoundError, NotADirectoryError):
        return folder.mirror_url.read_text(encoding="utf-8").strip()
    return None


def note_mirror(folder: RunFolder, url: str | None) -> None:
    if url:
        replace_file(folder.mirror_url, f"{url}\n".encode())
    else:
        folder.mirror_url.unlink(missing_ok=True)
