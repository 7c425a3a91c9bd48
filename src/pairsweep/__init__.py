"""Is my new policy really better, within its time budget?

Names are imported when first used, because every host process imports this package.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pairsweep.stats.paired import compare_scores as compare_scores
    from pairsweep.stats.verdict import Comparison as Comparison
    from pairsweep.workers.context import Context as Context

_HOMES = {
    "compare_scores": "stats.paired",
    "Comparison": "stats.verdict",
    "Context": "workers.context",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'pairsweep' has no attribute {name!r}")
    return getattr(import_module(f"pairsweep.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
