"""Rollout functions on a set of cases: run(seed, case) or run(case)."""

import inspect
from collections.abc import Callable
from typing import Any

from pairsweep.workers.spec.faults import SetupFault


def with_seed_and_case(function: Any, params: dict[str, Any], target: str) -> Callable[..., Any]:
    """The function as one that takes a seed first, and its case by name. One that would ignore its case is refused."""
    signature = inspect.signature(function) if callable(function) else inspect.Signature()
    if "case" in params:
        raise SetupFault('"case" cannot be one of its params, since the seed set has cases.')
    if "case" not in signature.parameters:
        raise SetupFault(f"the seed set has cases, and {target}{signature} takes none. Write it like run(seed, case).")
    first, *others = signature.parameters.values()
    if first.name != "case":
        return function

    def seedless(_seed: int, /, case: Any, **named: Any) -> Any:
        return function(case, **named)

    seed = inspect.Parameter("_seed", inspect.Parameter.POSITIONAL_ONLY)
    # The case comes last, so that a context is still the second parameter.
    case = first.replace(kind=first.KEYWORD_ONLY)
    parameters = sorted([seed, *others, case], key=lambda parameter: parameter.kind)
    vars(seedless)["__signature__"] = inspect.Signature(parameters)
    return seedless
