"""The look of every plot, and the marks that several of them share."""

import io
import math
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pairsweep.stats.describe import Estimate
from pairsweep.workers.spec.text import one_line

INK = "#1c2330"
GREY = "#6b7380"
BLUE = "#0072b2"
RED = "#c2410c"
VERDICT_COLOURS = {"better": "#00795a", "worse": RED, "withheld": "#946200", "equivalent": BLUE}
# Okabe and Ito's colours, which the colour-blind can tell apart. The baseline comes first, in grey.
COLOURS = (GREY, BLUE, "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
MARKERS = "os^DvPX*"
_LABEL_LENGTH = 44
_STYLE: dict[Any, Any] = {
    "figure.figsize": (9, 3),
    "svg.fonttype": "none",
    "svg.hashsalt": "pairsweep",
    "text.parse_math": False,
    "font.size": 9,
    "font.sans-serif": ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"],
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": GREY,
    "axes.linewidth": 0.7,
    "axes.titlesize": 9.5,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-4, 7),
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "lines.linewidth": 1.4,
    "lines.markersize": 4.5,
    "legend.frameon": False,
}


@dataclass(frozen=True)
class Plot:
    """`section` is the key of the section that it follows, and `name` is for its files."""

    section: str
    svg: str
    caption: str
    name: str
    figure: Figure


@contextmanager
def styled() -> Iterator[None]:
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        # The browser draws the text, so a glyph that matplotlib's fonts lack does not matter.
        warnings.simplefilter("ignore")
        yield


def panels(count: int, height: float, share_y: bool = False) -> list[Axes]:
    figure = Figure(figsize=(_width(), height), layout="constrained")
    return list(figure.subplots(1, count, squeeze=False, sharey=share_y)[0])


def _width() -> float:
    return matplotlib.rcParams["figure.figsize"][0]


def grid_of_panels(titles: Sequence[str | None], x_label: str, y_label: str) -> dict[str | None, Axes]:
    """A panel for each title, in rows of at most four."""
    columns = 2 if len(titles) == 4 else min(len(titles), 3 if len(titles) <= 9 else 4)
    rows = math.ceil(len(titles) / columns)
    figure = Figure(figsize=(_width(), 0.7 + rows * min(2.3, 0.75 * _width() / columns)), layout="constrained")
    size = matplotlib.rcParams["font.size"]
    figure.supxlabel(label(x_label), fontsize=size)
    figure.supylabel(label(y_label), fontsize=size)
    every = {title: figure.add_subplot(rows, columns, index) for index, title in enumerate(titles, 1)}
    for title, axes in every.items():
        axes.set_title(textwrap.fill(label(title or ""), int(11 * _width() / columns)), fontsize=size)
        axes.locator_params(axis="y", nbins=5)
    return every


def finish(axes: Axes, section: str, caption: str, name: str = "") -> Plot:
    text = io.StringIO()
    figure = axes.figure
    assert isinstance(figure, Figure)
    figure.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    svg = text.getvalue()
    return Plot(section, svg[svg.index("<svg") :], caption, name or section, figure)


def label(text: str) -> str:
    text = one_line(text)
    return text if len(text) <= _LABEL_LENGTH else f"{text[: _LABEL_LENGTH // 2]}…{text[1 - _LABEL_LENGTH // 2 :]}"


def legend(axes: Axes, lines: dict[str, Any]) -> None:
    axes.figure.legend(list(lines.values()), list(map(label, lines)), loc="outside right upper")


def legend_above(axes: Axes, lines: dict[str, Any]) -> None:
    labels = list(map(label, lines))
    columns = max(1, int(13 * _width()) // (8 + max(map(len, labels), default=0)))
    axes.figure.legend(list(lines.values()), labels, loc="outside upper center", ncols=columns)


def name_rows(axes: Axes, names: Sequence[str]) -> None:
    axes.set_yticks(range(len(names)), list(map(label, names)))
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)


def rows_height(rows: int) -> float:
    return 0.85 + 0.25 * rows


def forest(axes: Axes, names: Sequence[str], estimates: Sequence[Estimate | None], colours: Sequence[str]) -> None:
    """A row for each name: its value as a dot, and its interval as a line."""
    for row, (estimate, colour) in enumerate(zip(estimates, colours, strict=True)):
        if estimate:
            axes.plot(estimate.interval or (), [row] * len(estimate.interval or ()), color=colour, linewidth=1.8)
            axes.plot(estimate.value, row, "o", color=colour)
    name_rows(axes, names)
