"""Replacing another library's attribute, where it offers no public way. docs/architecture.md lists every use."""

from typing import Any


def patch(owner: Any, name: str, value: Any) -> None:
    """Replace an attribute that must exist, so that a rename in the library cannot pass unnoticed."""
    if not hasattr(owner, name):
        raise AttributeError(f"pairsweep replaces {owner.__name__}.{name}, which this version of it lacks.")
    setattr(owner, name, value)
