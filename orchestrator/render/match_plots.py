"""The plots and the Elo axis of a match."""

from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.axis import Axis
from matplotlib.ticker import Locator, MaxNLocator

from pairsweep.orchestrator.render import plot_style as f
from pairsweep.orchestrator.render.plot_style import Plot
from pairsweep.orchestrator.render.sections.overview import featured
from pairsweep.orchestrator.report.digits import at
from pairsweep.orchestrator.report.model import Report
from pairsweep.stats.logistic import elo_of, lead_of_elo

_CLOSE_LOOKS = 3
# Past this lead, round Elo figures are too close together to be marked.
_FURTHEST_TICK = 0.44


class _RoundElo(Locator):
    def __call__(self) -> Sequence[float]:
        assert self.axis
        low, high = (elo_of(end) for end in np.clip(self.axis.get_view_interval(), -_FURTHEST_TICK, _FURTHEST_TICK))
        return [lead_of_elo(elo) for elo in MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(low, high)]


def mark_in_elo(axis: Axis) -> None:
    """Label an axis of leads in Elo. It stays linear in the score, so that a clean sweep has a place on it."""
    axis.set_major_locator(_RoundElo())
    axis.set_major_formatter(lambda lead, _: f"{elo_of(lead):.4g}")


def pair_plots(report: Report) -> Iterator[Plot]:
    for result in featured(report, _CLOSE_LOOKS):
        if result.match and report.complete:
            [axes] = f.panels(1, 2.4)
            colours = [f.RED, f.RED, f.GREY, f.BLUE, f.BLUE]
            axes.bar_label(axes.bar(["0", "½", "1", "1½", "2"], result.match.pentanomial, color=colours, alpha=0.7))
            axes.set(xlabel="points from the two games of a seed", ylabel="pairs")
            axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
            name = at(result.candidate, result.budget, report)
            yield f.finish(axes, "pairs", f"The pairs of {name} against {result.baseline}, by their points.")
