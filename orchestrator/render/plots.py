"""The plots of the HTML report. Each is drawn only where it applies."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullFormatter, PercentFormatter

from pairsweep.orchestrator.render import plot_style as f
from pairsweep.orchestrator.render.match_plots import mark_in_elo, pair_plots
from pairsweep.orchestrator.render.plot_style import Plot
from pairsweep.orchestrator.render.sections.overview import confidence, featured, ranked
from pairsweep.orchestrator.render.study_plots import budget_plots, curves_of, problem_plots
from pairsweep.orchestrator.render.task_plots import learning_curves, shift_curves
from pairsweep.orchestrator.report.digits import at
from pairsweep.orchestrator.report.model import CandidateResult, Report, TrainingRun
from pairsweep.stats.describe import Estimate

_NAMED_ROWS = 30
_CLOSE_LOOKS = 3


def is_drawable(report: Report) -> bool:
    """Axes cannot span numbers near the limit of floating point."""
    return not any(abs(end) > 1e150 for policy in report.policies for end in policy.range or ())


def draw_plots(report: Report) -> list[Plot]:
    if not is_drawable(report):
        return []
    with f.styled():
        drawings = (
            difference_plots,
            pair_plots,
            _differences,
            _traces,
            budget_plots,
            _time,
            problem_plots,
            _training,
            _task_curves,
            shift_curves,
            _groups,
            _gaps,
        )
        return [plot for draw in drawings for plot in draw(report)]


def _lead(result: CandidateResult) -> Estimate | None:
    return None if result.mean_diff is None else Estimate(result.mean_diff, result.interval)


def _difference_axis(report: Report, axis: Axis, text: str = "difference") -> None:
    """With a line at zero."""
    axes: Any = axis.axes
    axis.set_label_text(text if report.scale == "absolute" else f"{report.scale} {text}")
    (axes.axvline if axis is axes.xaxis else axes.axhline)(0, color=f.INK, linewidth=0.7, zorder=1.5)
    if report.scale == "relative":
        axis.set_major_formatter(PercentFormatter(1))
    if report.is_match:
        axis.set_label_text(f"{text}, in Elo")
        mark_in_elo(axis)


def _score_name(report: Report) -> str:
    return f.label(report.score_name)


def difference_plots(report: Report) -> Iterator[Plot]:
    results = [r for budget in {r.budget: None for r in report.comparisons} for r in ranked(report, budget)]
    if not any(result.interval for result in results):
        return
    colours = [f.VERDICT_COLOURS.get(result.verdict, f.GREY) for result in results]
    named = len(results) <= _NAMED_ROWS
    [axes] = f.panels(1, f.rows_height(len(results)) if named else 3)
    if named:
        f.forest(axes, [at(r.candidate, r.budget, report) for r in results], list(map(_lead, results)), colours)
    else:
        _unnamed_intervals(axes, results, colours)
    _difference_axis(report, axes.xaxis if named else axes.yaxis, f"difference from {f.label(report.baseline)}")
    if margin := results[0].rules.tolerance:
        (axes.axvspan if named else axes.axhspan)(-margin, margin, color=f.GREY, alpha=0.12, linewidth=0)
    yield f.finish(axes, "overview", _intervals_caption(report), "differences")


def _unnamed_intervals(axes: Axes, results: list[CandidateResult], colours: list[str]) -> None:
    places = np.arange(1, len(results) + 1)
    ends = np.array([result.interval or (np.nan, np.nan) for result in results])
    axes.vlines(places, ends[:, 0], ends[:, 1], colors=colours, linewidth=1, alpha=0.6)
    axes.scatter(places, np.array([result.mean_diff for result in results], dtype=float), 6, colours)
    axes.set_xlabel("candidates, in the order of the table")


def _intervals_caption(report: Report) -> str:
    text = f"Differences with {confidence(report)} intervals"
    if report.family > 1:
        text += ", simultaneous over all comparisons"
    text += ". Above 0 favours the candidate."
    if report.family > 1:
        text += " Green is better, red worse and grey inconclusive, as in the table."
    if report.margin:
        text += " The band is the margin."
    return text


def _differences(report: Report) -> Iterator[Plot]:
    if not report.complete or report.is_match:
        return
    for result in featured(report, _CLOSE_LOOKS):
        if not (sample := result.sample) or result.candidate in report.yardsticks:
            continue
        histogram, *rest = f.panels(2 if sample.baseline else 1, 3)
        histogram.stairs(sample.counts, sample.edges, fill=True, color=f.BLUE, alpha=0.55)
        histogram.axvline(result.mean_diff or 0, color=f.BLUE, linestyle="--", linewidth=1.1)
        histogram.set_ylabel("seeds")
        histogram.yaxis.set_major_locator(MaxNLocator(5, integer=True))
        _difference_axis(report, histogram.xaxis, "paired difference")
        text = f"{at(result.candidate, result.budget, report)}: the paired differences, with their mean dashed"
        for axes in rest:
            _scatter(axes, sample.baseline, sample.candidate)
            axes.set(xlabel=f.label(result.baseline), ylabel=f.label(result.candidate))
            text += ", and both scores seed by seed"
            if len(sample.baseline) < result.n:
                text += f" ({len(sample.baseline):,} of {result.n:,}, the worst among them)"
            text += ". The diagonal is a tie"
        yield f.finish(histogram, "differences", f"{text}.")


def _scatter(axes: Axes, old: list[float], new: list[float]) -> None:
    points, counts = np.unique(np.column_stack((old, new)), axis=0, return_counts=True)
    if len(points) <= 12 < len(old):
        # Few distinct outcomes, such as successes and failures, would hide each other.
        axes.scatter(points[:, 0], points[:, 1], 20 + 500 * counts / counts.max(), f.BLUE, alpha=0.4, linewidths=0)
        for point, count in zip(points.tolist(), counts, strict=True):
            axes.annotate(f"{count:,}", point, xytext=(14, 0), textcoords="offset points", va="center")
        axes.margins(0.2)
    else:
        axes.plot(points[:, 0], points[:, 1], "o", color=f.BLUE, markersize=3.2, markeredgewidth=0, alpha=0.5)
    low = float(points.min())
    high = float(points.max())
    axes.plot([low, high], [low, high], color=f.INK, linewidth=0.7)


def _traces(report: Report) -> Iterator[Plot]:
    traced = [(r, r.trace) for r in featured(report, len(f.COLOURS) - 1) if r.trace and r.trace.seeds]
    if not traced:
        return
    [axes] = f.panels(1, 2.7)
    lines = {}
    for (result, trace), colour in zip(traced, f.COLOURS[1:], strict=False):
        [lines[at(result.candidate, result.budget, report)]] = axes.plot(trace.seeds, trace.mean_diff, color=colour)
        if result.interval:
            axes.plot([trace.seeds[-1]] * 2, result.interval, color=colour, marker="_", markersize=7)
    n = report.planned_seeds or max(trace.seeds[-1] for _, trace in traced)
    axes.axvline(n, color=f.GREY, linestyle=":", linewidth=0.9, zorder=1)
    axes.set(xlim=(0, n * 1.02), xlabel="seeds, in planned order" if report.planned else "seeds")
    axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter("{x:,.0f}")
    _difference_axis(report, axes.yaxis, "mean difference")
    f.legend(axes, lines)
    yield f.finish(axes, "trace", f"The running mean against n = {n:,} (dotted). Nothing is concluded before n.")


def _time(report: Report) -> Iterator[Plot]:
    times = [(at(policy.policy, policy.budget, report), policy.time) for policy in report.policies if policy.time]
    slowest = sorted(times, key=lambda row: -row[1].max_ms)[:_NAMED_ROWS] if len(times) > _NAMED_ROWS else times
    if not slowest or not all(time.p50_ms > 0 for _, time in slowest):
        return
    [axes] = f.panels(1, max(1.3, f.rows_height(len(slowest))))
    lines = {}
    for row, (_, time) in enumerate(slowest):
        axes.plot([time.p99_ms, time.max_ms], [row] * 2, color=f.BLUE, linewidth=0.8)
        [lines["median to p99"]] = axes.plot([time.p50_ms, time.p99_ms], [row] * 2, color=f.BLUE, linewidth=5)
        [lines["slowest"]] = axes.plot(time.max_ms, row, "o", color=f.BLUE, markerfacecolor="white")
        if time.deadline_ms:
            [lines["deadline"]] = axes.plot(time.deadline_ms, row, "|", color=f.RED, markersize=14, markeredgewidth=2)
    axes.set(xscale="log", xlabel="wall time of a rollout")
    axes.xaxis.set_major_formatter(FuncFormatter(lambda ms, _: f"{ms:g} ms" if ms < 1e3 else f"{ms / 1e3:,g} s"))
    low, high = axes.get_xlim()
    axes.xaxis.set_minor_formatter(axes.xaxis.get_major_formatter() if high < 10 * low else NullFormatter())
    f.name_rows(axes, [name for name, _ in slowest])
    f.legend(axes, lines)
    some = f", for the {len(slowest)} slowest" if len(slowest) < len(times) else ""
    yield f.finish(axes, "time", f"Time against the deadline{some}.")


def _curve_figures(report: Report, runs: list[TrainingRun]) -> dict[str, str]:
    """The fields of a checkpoint that are worth a curve, with their labels."""
    if all(len(run.checkpoints) < 2 for run in runs):
        return {}
    figures = {"mean": _score_name(report)}
    if any(run.reward is not None and not np.isclose(run.reward, run.mean or 0) for run in runs):
        figures["reward"] = "training reward"
    return figures


def _training(report: Report) -> Iterator[Plot]:
    curves = curves_of(report)
    trained = {name: (own[-1].training.runs, style) for name, (own, style) in curves.items() if own[-1].training}
    if not trained or report.policies[0].problems or not report.complete:
        return
    figures = _curve_figures(report, [run for runs, _ in trained.values() for run in runs])
    (last, *over_steps) = f.panels(1 + len(figures), 3)
    lines = {}
    for row, (name, (own, style)) in enumerate(trained.items()):
        means = np.array([run.mean for run in own], dtype=float)
        [lines[name]] = last.plot(row + np.linspace(-0.15, 0.15, len(own)), means, linestyle="", **style)
        last.hlines(np.nanmedian(means), row - 0.3, row + 0.3, color=style["color"])
        for axes, (key, text) in zip(over_steps, figures.items(), strict=True):
            for run in own:
                points = np.array([(c.step, getattr(c, key)) for c in run.checkpoints], dtype=float)
                axes.plot(*points.T, alpha=0.75, linewidth=1, markevery=[-1], **style)
            axes.set(xlabel="training step", ylabel=text)
            axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
    last.set(xticks=[], xlim=(-0.6, len(trained) - 0.4), xlabel="last checkpoints", ylabel=_score_name(report))
    f.legend(last, lines)
    text = "Each training run's last checkpoint, with the median as a bar"
    if figures:
        text += ", and each training run over its checkpoints"
    yield f.finish(last, "training", f"{text}.")


def _task_curves(report: Report) -> Iterator[Plot]:
    if report.policies[0].problems:
        yield from learning_curves(report)


def _groups(report: Report) -> Iterator[Plot]:
    for result in featured(report, _CLOSE_LOOKS):
        if groups := result.groups:
            [axes] = f.panels(1, f.rows_height(len(groups)))
            leads = [None if group.mean_diff is None else Estimate(group.mean_diff, group.interval) for group in groups]
            f.forest(axes, [group.label for group in groups], leads, [f.BLUE] * len(groups))
            _difference_axis(report, axes.xaxis)
            yield f.finish(axes, "groups", f"{at(result.candidate, result.budget, report)}, by {report.by}.")


def _gaps(report: Report) -> Iterator[Plot]:
    if gaps := report.gaps[:_NAMED_ROWS]:
        several = len({(gap.candidate, gap.budget) for gap in gaps}) > 1
        names = [
            f"{at(gap.candidate, gap.budget, report)}: {gap.seed_set}" if several else gap.seed_set for gap in gaps
        ]
        # A gap between two leads has no place on an axis in Elo.
        leads, *rest = f.panels(1 if report.is_match else 2, f.rows_height(len(gaps)), share_y=True)
        f.forest(leads, names, [gap.lead for gap in gaps], [f.BLUE] * len(gaps))
        _difference_axis(report, leads.xaxis, "lead")
        for lost in rest:
            f.forest(lost, names, [gap.gap for gap in gaps], [f.GREY] * len(gaps))
            _difference_axis(report, lost.xaxis, "gap")
        yield f.finish(leads, "gaps", "The lead over the baseline on each seed set, and how much of the first is gone.")
