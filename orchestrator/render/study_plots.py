"""Plots over budgets and over all problems, for the HTML report and for papers."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from pairsweep.orchestrator.render import plot_style as f
from pairsweep.orchestrator.render.plot_style import Plot
from pairsweep.orchestrator.render.sections.overview import confidence, featured
from pairsweep.orchestrator.render.sections.paper import AGGREGATES
from pairsweep.orchestrator.report.digits import at
from pairsweep.orchestrator.report.model import PolicyResult, Report

_MOST_ROWS = 30


def curves_of(report: Report, yardsticks: Sequence[str] = ()) -> dict[str, tuple[list[PolicyResult], dict[str, Any]]]:
    """For the baseline and the leading candidates: their results under each budget, and how they are drawn."""
    leading = [report.baseline, *(result.candidate for result in featured(report, report.family)), *yardsticks]
    return {
        name: ([policy for policy in report.policies if policy.policy == name], {"color": colour, "marker": marker})
        for name, colour, marker in zip(dict.fromkeys(leading), f.COLOURS, f.MARKERS, strict=False)
    }


def _ordered_budgets(report: Report) -> list[str | None]:
    """Smaller before larger, however they were listed."""
    budgets = list({policy.budget: None for policy in report.policies})
    for step in reversed(report.budget_steps):
        budgets.remove(step.smaller)
        budgets.insert(budgets.index(step.larger), step.smaller)
    return budgets


def _draw_scores(axes: Axes, places: list[int], policies: list[PolicyResult], style: dict[str, Any]) -> Any:
    ends = np.array([policy.interval or (np.nan, np.nan) for policy in policies])
    [line] = axes.plot(places, np.array([policy.mean for policy in policies], dtype=float), **style)
    axes.fill_between(places, ends[:, 0], ends[:, 1], color=style["color"], alpha=0.12, linewidth=0)
    return line


def budget_plots(report: Report) -> Iterator[Plot]:
    budgets = _ordered_budgets(report)
    if len(budgets) < 2 or not report.complete:
        return
    highest = max(policy.statuses.get("timeout", 0) / max(1, policy.n) for policy in report.policies)
    (scores, *timeouts) = f.panels(2 if highest else 1, 3)
    lines = {}
    for name, (policies, style) in curves_of(report).items():
        policies = sorted(policies, key=lambda policy: budgets.index(policy.budget))
        places = [budgets.index(policy.budget) for policy in policies]
        lines[name] = _draw_scores(scores, places, policies, style)
        for axes in timeouts:
            axes.plot(places, [p.statuses.get("timeout", 0) / p.n for p in policies], clip_on=False, **style)
    for axes, name in zip((scores, *timeouts), (f"mean {f.label(report.score_name)}", "timeouts"), strict=False):
        axes.set_xticks(
            range(len(budgets)), [f.label(str(budget)) for budget in budgets], rotation=30 if len(budgets) > 3 else 0
        )
        axes.set(xlabel="budget", ylabel=name)
    for axes in timeouts:
        axes.set_ylim(0, max(0.05, highest * 1.08))
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    f.legend(scores, lines)
    text = "Score and timeout rate against budget." if highest else "Score against budget. No rollout timed out."
    yield f.finish(scores, "budgets", f"{text} The bands are for each mean alone; paired differences are tighter.")


def problem_plots(report: Report) -> Iterator[Plot]:
    shown = {name: (own[-1], style) for name, (own, style) in curves_of(report).items() if own[-1].aggregates}
    if not shown:
        return
    names = [at(name, policy.budget, report) for name, (policy, _) in shown.items()]
    found = [policy.aggregates or {} for policy, _ in shown.values()]
    every = f.panels(len(found[0]), f.rows_height(len(shown)) + 0.1, share_y=True)
    for axes, key in zip(every, found[0], strict=True):
        f.forest(axes, names, [own[key] for own in found], [style["color"] for _, style in shown.values()])
        axes.set_title(AGGREGATES[key])
        axes.margins(x=0.15)
        axes.xaxis.set_major_locator(MaxNLocator(3))
    yield f.finish(every[0], "problems", f"Aggregates, with {confidence(report)} intervals.", "aggregates")
    [axes] = f.panels(1, 3)
    lines = {}
    for name, (policy, style) in zip(names, shown.values(), strict=True):
        if profile := policy.profile:
            [lines[name]] = axes.plot(profile.thresholds, [s.value for s in profile.shares], markevery=5, **style)
            ends = np.array([share.interval or (np.nan, np.nan) for share in profile.shares])
            axes.fill_between(profile.thresholds, ends[:, 0], ends[:, 1], color=style["color"], alpha=0.15, linewidth=0)
    axes.set(xlabel=f"{f.label(report.score_name)} τ", ylabel="share of scores above τ", ylim=(0, 1.03))
    f.legend(axes, lines)
    yield f.finish(axes, "problems", "Performance profiles, with pointwise bands.", "profiles")


def improvement_plots(report: Report) -> Iterator[Plot]:
    results = [result for result in report.comparisons if result.probability_of_improvement][:_MOST_ROWS]
    if not results:
        return
    [axes] = f.panels(1, f.rows_height(len(results)))
    names = [at(result.candidate, result.budget, report) for result in results]
    f.forest(axes, names, [result.probability_of_improvement for result in results], [f.BLUE] * len(results))
    axes.axvline(0.5, color=f.INK, linewidth=0.7, zorder=1.5)
    axes.set(xlim=(-0.02, 1.02), xlabel=f"probability of improvement over {f.label(report.baseline)}")
    yield f.finish(axes, "problems", f"Probability of improvement, with {confidence(report)} intervals.", "improvement")
