"""Is my new policy really better, within its time budget?

Names are imported when first used, because every host process imports this package.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pairsweep.orchestrator.api.analysis import Analysis as Analysis
    from pairsweep.orchestrator.api.analysis import analyze as analyze
    from pairsweep.orchestrator.api.clusters import fetch as fetch
    from pairsweep.orchestrator.api.clusters import submit as submit
    from pairsweep.orchestrator.api.history import outputs as outputs
    from pairsweep.orchestrator.api.history import prune as prune
    from pairsweep.orchestrator.api.history import restore as restore
    from pairsweep.orchestrator.api.history import runs as runs
    from pairsweep.orchestrator.api.history import seeds as seeds
    from pairsweep.orchestrator.api.history import standings as standings
    from pairsweep.orchestrator.api.preparing import adversarial as adversarial
    from pairsweep.orchestrator.api.preparing import check as check
    from pairsweep.orchestrator.api.preparing import size as size
    from pairsweep.orchestrator.api.results import Results as Results
    from pairsweep.orchestrator.api.results import Tuned as Tuned
    from pairsweep.orchestrator.api.results import export as export
    from pairsweep.orchestrator.api.results import load as load
    from pairsweep.orchestrator.api.results import report as report
    from pairsweep.orchestrator.api.running import compare as compare
    from pairsweep.orchestrator.api.running import confirm as confirm
    from pairsweep.orchestrator.api.running import resume as resume
    from pairsweep.orchestrator.api.running import run as run
    from pairsweep.orchestrator.api.tuning import Evaluator as Evaluator
    from pairsweep.orchestrator.api.tuning import tune as tune
    from pairsweep.orchestrator.errors import BadInput as BadInput
    from pairsweep.orchestrator.errors import Stopped as Stopped
    from pairsweep.stats.compare import compare_scores as compare_scores
    from pairsweep.stats.verdict import Comparison as Comparison
    from pairsweep.workers.players.context import Context as Context

_HOMES = {
    "run": "orchestrator.api.running",
    "compare": "orchestrator.api.running",
    "confirm": "orchestrator.api.running",
    "resume": "orchestrator.api.running",
    "submit": "orchestrator.api.clusters",
    "fetch": "orchestrator.api.clusters",
    "report": "orchestrator.api.results",
    "load": "orchestrator.api.results",
    "export": "orchestrator.api.results",
    "check": "orchestrator.api.preparing",
    "size": "orchestrator.api.preparing",
    "adversarial": "orchestrator.api.preparing",
    "analyze": "orchestrator.api.analysis",
    "Analysis": "orchestrator.api.analysis",
    "outputs": "orchestrator.api.history",
    "prune": "orchestrator.api.history",
    "restore": "orchestrator.api.history",
    "runs": "orchestrator.api.history",
    "seeds": "orchestrator.api.history",
    "standings": "orchestrator.api.history",
    "Results": "orchestrator.api.results",
    "tune": "orchestrator.api.tuning",
    "Evaluator": "orchestrator.api.tuning",
    "Tuned": "orchestrator.api.results",
    "BadInput": "orchestrator.errors",
    "Stopped": "orchestrator.errors",
    "compare_scores": "stats.compare",
    "Comparison": "stats.verdict",
    "Context": "workers.players.context",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'pairsweep' has no attribute {name!r}")
    return getattr(import_module(f"pairsweep.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
