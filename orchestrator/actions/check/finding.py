from typing import Literal, NamedTuple


class Finding(NamedTuple):
    """`subject` is a table of the sweep file. Only a fault fails the check."""

    level: Literal["ok", "warning", "fault"]
    subject: str
    text: str
