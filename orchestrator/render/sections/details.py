"""The sections behind --detail, which the HTML report always has."""

from collections.abc import Sequence

from pairsweep.orchestrator.render.document import Column, Section, Table
from pairsweep.orchestrator.report.digits import (
    Digits,
    amount,
    at,
    difference_digits,
    milliseconds,
    score_digits,
    share,
)
from pairsweep.orchestrator.report.model import CandidateResult, PolicyResult, Report
from pairsweep.stats.describe import QUANTILES

_PACKAGES = ("numpy", "scipy", "ray", "gymnasium", "torch", "jax", "stable-baselines3", "open-spiel")
_TIMES = {"median": "p50_ms", "p95": "p95_ms", "p99": "p99_ms", "max": "max_ms", "deadline": "deadline_ms"}
_COUNTERS = {
    "sims": "simulations",
    "sims/s": "simulations_per_second",
    "transitions": "transitions",
    "steps": "steps",
    "reward": "reward",
}


def policy_columns(report: Report, policies: Sequence[PolicyResult]) -> list[Column]:
    several = report.policies[0].budget != report.policies[-1].budget
    return [
        Column("policy", [policy.policy for policy in policies], "text"),
        Column("budget", [policy.budget if several and policy.budget else "" for policy in policies]),
    ]


def detail_sections(report: Report) -> list[Section]:
    spread = report.complete and not report.is_match
    found = {
        "differences": ("Differences", _differences(report) if spread else []),
        "trace": ("Running mean difference" + ("" if report.complete else " (provisional)"), _trace(report)),
        "scores": ("Scores", _scores(report) if spread else []),
        "time": ("Time and work", _time(report)),
        "nodes": ("Nodes", _nodes(report)),
    }
    labels = {"policy", "budget"}
    return [
        Section(key, title, [table for table in tables if any(c.header not in labels for c in table.columns)])
        for key, (title, tables) in found.items()
    ]


def _names(report: Report) -> Column:
    return Column("policy", [at(result.candidate, result.budget, report) for result in report.comparisons], "text")


def _differences(report: Report) -> list[Table]:
    results = report.comparisons
    digits = difference_digits(report)
    spread = Digits.fit([v for r in results for v in r.quantiles.values()], signed=True, percent=digits.percent)
    estimates = Table.of(
        _names(report),
        Column("n", [f"{result.n:,}" for result in results]),
        Column("stderr", ["" if result.stderr is None else digits.size(result.stderr) for result in results]),
        Column("± 2 stderr", [digits.span(result.two_stderr) for result in results]),
        Column("Student", [digits.span(result.t_interval) for result in results]),
        Column("method", [result.method if result.interval else "" for result in results], "text", spare=1),
    )
    quantiles = Table.of(
        _names(report),
        *(Column(f"p{100 * q:g}", [spread(result.quantiles.get(q)) for result in results]) for q in QUANTILES),
        Column("variance removed", [share(result.variance_removed) for result in results]),
    )
    return [estimates, quantiles, _luck(report)]


def _luck(report: Report) -> Table:
    results = report.comparisons
    digits = difference_digits(report)
    return Table.of(
        _names(report),
        Column("with luck left in", [digits(result.luck.real_mean_diff) if result.luck else "" for result in results]),
        Column("rollouts it would take", [_saving(result) for result in results]),
    )


def _saving(result: CandidateResult) -> str:
    return f"{result.luck.saving:,.1f}x" if result.luck and result.luck.saving else ""


def _trace(report: Report) -> list[Table]:
    traces = [result.trace for result in report.comparisons]
    digits = difference_digits(report)
    longest = max((trace.seeds for trace in traces if trace), key=len, default=[])
    marks = sorted({longest[(len(longest) - 1) * k // 8] for k in (1, 2, 4, 6, 8)}) if longest else []
    means = [dict(zip(trace.seeds, trace.mean_diff, strict=True)) if trace else {} for trace in traces]
    return [Table.of(_names(report), *(Column(f"n = {n:,}", [digits(own.get(n)) for own in means]) for n in marks))]


def _scores(report: Report) -> list[Table]:
    policies = report.policies
    digits = score_digits(report)
    table = Table.of(
        *policy_columns(report, policies),
        Column("n", [f"{policy.n:,}" for policy in policies], spare=1),
        Column("mean", [digits(policy.mean) for policy in policies], spare=2),
        Column("median", [digits(policy.median) for policy in policies]),
        Column("sd", [digits(policy.sd) for policy in policies]),
        Column("worst 5%", [digits(policy.worst_mean) for policy in policies]),
        Column("min", [digits(policy.range[0]) if policy.range else "" for policy in policies]),
        Column("max", [digits(policy.range[1]) if policy.range else "" for policy in policies]),
    )
    return [table]


def _time(report: Report) -> list[Table]:
    policies = report.policies
    names = policy_columns(report, policies)
    times = [policy.time for policy in policies]
    percentiles = (
        Column(name, [milliseconds(getattr(time, key, None)) for time in times], spare=int(name == "p95"))
        for name, key in _TIMES.items()
    )
    headroom = ["" if time is None or time.headroom is None else f"{time.headroom:.0%}" for time in times]
    counters = (Column(name, [amount(getattr(policy, key)) for policy in policies]) for name, key in _COUNTERS.items())
    return [
        Table.of(*names, *percentiles, Column("headroom", headroom)),
        Table.of(*names, *counters),
        Table.of(
            *names,
            Column("invalid actions", [amount(policy.invalid_actions) for policy in policies]),
            Column("late decisions", [amount(policy.late_decisions) for policy in policies]),
            Column("slowest decision", [milliseconds(policy.slowest_decision_ms) for policy in policies]),
            Column("peak MB", [amount(policy.peak_memory_mb) for policy in policies]),
        ),
    ]


def _nodes(report: Report) -> list[Table]:
    nodes = report.nodes
    table = Table.of(
        Column("node", [node.node for node in nodes], "text"),
        Column("CPU", [node.cpu_model for node in nodes], "text", spare=1),
        Column("rollouts", [f"{node.rollouts:,}" for node in nodes]),
        Column("sims/s", [amount(node.simulations_per_second) for node in nodes]),
        Column("relative speed", [share(node.relative_speed) if len(nodes) > 1 else "" for node in nodes]),
    )
    return [table]


def environment(report: Report) -> Section | None:
    if not (known := report.environment):
        return None
    commit = known["git_commit"]
    packages = known["packages"]
    pools = {"none": "without Ray", "local": "on a private Ray", "cluster": "on a Ray cluster"}
    rows = {
        "started": known["started"],
        "git commit": commit and commit[:12] + (", with uncommitted changes" if known["git_dirty"] else ""),
        "workers": f"{known['workers'] or 'elastic'}, {pools[known['pool']]}",
        "system": f"{known['system']}, {known['architecture']}",
        "CPU": known["cpu_model"],
        "Python": known["python"],
        "pairsweep": known["pairsweep"],
        **{name: packages.get(name) for name in _PACKAGES},
    }
    rows = {name: value for name, value in rows.items() if value}
    table = Table.of(Column("", list(rows), "text"), Column("", list(rows.values()), "text"))
    return Section("environment", "Environment", [table])
