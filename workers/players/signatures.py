"""Which parameter of a rollout function takes the context."""

import inspect
from typing import Any

from pairsweep.workers.spec.faults import SetupFault

_SECOND_NAMES = ("context", "_ctx", "_")


def context_name(function: Any, params: dict[str, Any], target: str) -> str | None:
    """The parameter that takes the context: `ctx` anywhere, or a second one that is named like it."""
    if not callable(function):
        raise SetupFault(f'{target} is not a function. A rollout is given as "file.py:function".')
    try:
        signature = inspect.signature(function)
    except ValueError:  # compiled functions may have none
        return None
    after_seed = list(signature.parameters.values())[1:]
    others = [p for p in after_seed if p.name not in params and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    name = _context_among(after_seed, {parameter.name for parameter in others})
    try:
        signature.bind(0, **params, **({name: None} if name else {}))
    except TypeError as error:
        unfilled = any(p.default is p.empty and p.kind is p.POSITIONAL_OR_KEYWORD for p in others)
        hint = " The context must be named ctx." if unfilled and not name else ""
        raise SetupFault(f"cannot call {target}{signature} with a seed and its params: {error}.{hint}") from None
    return name


def _context_among(after_seed: list[inspect.Parameter], free: set[str]) -> str | None:
    if "ctx" in free:
        return "ctx"
    second = after_seed[0].name if after_seed else None
    return second if second in free and second in _SECOND_NAMES else None
