"""What a careful reader would point out about a report: what was seen, why it matters, and what to do."""

import math
from collections.abc import Iterator
from statistics import median

from pairsweep.orchestrator.report.digits import amount, at, difference_digits, milliseconds, share
from pairsweep.orchestrator.report.match_notes import match_notes
from pairsweep.orchestrator.report.model import CandidateResult, PolicyResult, Report
from pairsweep.orchestrator.report.normaliser import Normaliser
from pairsweep.orchestrator.scores.facts import Note
from pairsweep.orchestrator.scores.model import Scores
from pairsweep.orchestrator.text import command, listing
from pairsweep.stats.flat import NO_UNIT
from pairsweep.workers.spec.text import counted

_LITTLE_PAIRING = 0.2
_LOST_TO_LUCK = 0.9
_SLOW_NODE = 0.67
_LOADED = 1.5
_TIGHT_HEADROOM = 0.1


def find_notes(report: Report, problems: Normaliser) -> list[Note]:
    policies = {(policy.policy, policy.budget): policy for policy in report.policies}
    pairs = [(r, policies[r.baseline, r.budget], policies[r.candidate, r.budget]) for r in report.contenders]
    notes = [
        *_data(report),
        *_coverage(report, problems),
        *_unequal_steps(report),
        *_lone_training_runs(report),
        *_machines(report),
        *_load(report, problems),
        *_times(report),
        *_unequal_time(report),
    ]
    if report.is_match:
        notes += match_notes(report)
    elif not report.withheld:
        notes += [
            *_disagreements(report, pairs),
            *_pairing(report, problems.source),
            *_ties(problems.source),
            *_added_luck(report),
            *_inconclusive(report),
            *_too_few_ties(report),
        ]
    return notes


def _names(report: Report, results: list[CandidateResult]) -> str:
    return listing([at(result.candidate, result.budget, report) for result in results])


def _data(report: Report) -> Iterator[Note]:
    results = report.comparisons
    if report.planned is None and results:
        text = "Imported scores cannot show whether n was fixed beforehand. If scoring stopped when the result "
        yield Note("imported", text + "looked good, the interval is too narrow.")
    if own := [result for result in results if result.missing_pairs]:
        seeds = counted(max(result.missing_pairs for result in own), "seed")
        text = (
            f"{_names(report, own)}: {'up to ' if len(own) > 1 else ''}{seeds} had a score on one side only and could "
        )
        yield Note("missing_pairs", text + "not be paired. If those were failures, add them with a status.")
    if own := [result for result in results if result.false_ties]:
        pairs = counted(sum(result.false_ties for result in own), "pair")
        text = f"{_names(report, own)}: in {pairs} the integer scores differ, but only beyond 2^53, and count as ties."
        yield Note("false_ties", text + " Subtract a common offset from the scores.")


def _coverage(report: Report, problems: Normaliser) -> Iterator[Note]:
    if (
        problems.several
        and not report.is_match
        and len({shift.task for shift in report.shifts}) != 1
        and (raw := [str(name) for name in problems.names if name not in problems.source.references])
    ):
        text = f"No reference scores are given for {listing(raw)}, so scores there count as they are"
        yield Note("no_reference", text + ". Unless they share a scale, the largest decide the aggregates.")
    if short := [p.policy for p in report.policies if p.problems and len(p.problems) < len(problems.names)]:
        text = f"Some problems have no scores from {listing(short)}. Comparisons use the problems that both sides have."
        yield Note("missing_problems", text)
    if report.reused:
        origins = listing([f"{policy} from {run}" for policy, run in report.reused.items()])
        yield Note("reused", f"Rollouts were reused: {origins}.")


def _unequal_steps(report: Report) -> Iterator[Note]:
    """Problems are often trained for different numbers of steps, so each is looked at by itself."""
    steps: dict[str | None, dict[str, set[int]]] = {}
    for policy in report.policies:
        for run in policy.training.runs if policy.training else ():
            if run.step is not None:
                steps.setdefault(run.problem, {}).setdefault(policy.policy, set()).add(run.step)
    unequal = [problem for problem, own in steps.items() if len(set().union(*own.values())) > 1]
    if not unequal:
        return
    where = _steps_in_words(steps[unequal[0]])
    if len(steps) > 1:
        where = f"on {unequal[0]}, {where}"
    if len(unequal) > 1:
        where += f"; also on {listing(list(map(str, unequal[1:])))}"
    text = f"The checkpoints compared are at unequal steps ({where}). Unless they were chosen on "
    yield Note("unequal_steps", text + "validation seeds, some had the advantage of longer training.")


def _steps_in_words(steps: dict[str, set[int]]) -> str:
    """Policies at the same steps are named together, so that a short list still shows those that differ."""
    groups: dict[str, list[str]] = {}
    for name, own in steps.items():
        groups.setdefault(" to ".join(dict.fromkeys((f"{min(own):,}", f"{max(own):,}"))), []).append(name)
    return listing([f"{listing(names)} at {span}" for span, names in groups.items()], 6)


def _lone_training_runs(report: Report) -> Iterator[Note]:
    trained = {policy.policy: policy.training for policy in report.policies if policy.training}
    lone = [name for name, own in trained.items() if len({run.problem for run in own.runs}) == len(own.runs)]
    if lone and report.comparisons:
        text = f"There is one training run of {listing(lone)}. To judge a method, and not a checkpoint, train it "
        yield Note("one_training_run", text + "several times.")


def _machines(report: Report) -> Iterator[Note]:
    if report.retried:
        part = f"{counted(report.retried, 'rollout')} ({share(report.retried / report.finished)})"
        text = f"Retried after a lost worker or node: {part}. Long attempts are lost more often, which can favour "
        yield Note("retried", text + "short ones a little.")
    speeds = {node.node: node.relative_speed for node in report.nodes if node.relative_speed and node.rollouts >= 10}
    if len(speeds) < 2:
        return
    for name, speed in speeds.items():
        if (ratio := speed / median(other for key, other in speeds.items() if key != name)) < _SLOW_NODE:
            text = (
                f"Node {name} ran simulations at {share(ratio)} of the other nodes' speed. Timed pairs share a node, "
            )
            yield Note("slow_node", text + "so they stay fair, but a time budget buys less there.")


def _wall_over_cpu(policy: PolicyResult) -> float:
    """The ratio where time matters and rollouts are long enough to show it, and otherwise 0."""
    time = policy.time
    if not time or time.mean_ms < 2 or not (policy.budget or "timeout" in policy.statuses):
        return 0.0
    return time.wall_over_cpu or 0.0


def _load(report: Report, problems: Normaliser) -> Iterator[Note]:
    timed = {budget.text for budget in problems.source.budgets if budget.seconds}
    ratios = [(policy, _wall_over_cpu(policy)) for policy in report.policies]
    loaded = [(policy, ratio) for policy, ratio in ratios if ratio > _LOADED]
    if loaded:
        names = listing(list({policy.policy: None for policy, _ in loaded}))
        text = f"Wall time was up to {max(ratio for _, ratio in loaded):.1f} times CPU time for {names}: machine load, "
        if any(policy.budget in timed or "timeout" in policy.statuses for policy, _ in loaded):
            yield Note("load", text + "or waiting, distorted the timing. Try fewer --workers or a quieter machine.")
        else:
            yield Note("load", text + "or waiting, inflated the times shown. The scores are not affected.")


def _times(report: Report) -> Iterator[Note]:
    times = [(at(p.policy, p.budget, report), p, p.time) for p in report.policies if p.time]
    tight = [
        name
        for name, policy, time in times
        if time.headroom is not None and time.headroom < _TIGHT_HEADROOM and "timeout" not in policy.statuses
    ]
    if tight:
        text = f"{listing(tight)} came within {share(_TIGHT_HEADROOM)} of the deadline, and may miss it "
        yield Note("headroom", text + "on a slower machine.")
    outside = [
        name
        for name, policy, _ in times
        if (policy.unbudgeted_transitions or 0) > (policy.transitions or 0) * policy.n / 2
    ]
    if outside:
        text = f"{listing(outside)} made most model transitions outside ctx.simulations(), where a simulation budget "
        yield Note("unbudgeted", text + "does not limit them. Move them inside it, or use a time budget.")


def _unequal_time(report: Report) -> Iterator[Note]:
    planners: dict[str | None, list[tuple[float, float, str]]] = {}
    for policy in report.policies:
        time = policy.time
        if time and policy.simulations:
            planners.setdefault(policy.budget, []).append((time.mean_ms, policy.simulations, policy.policy))
    for budget, own in reversed(planners.items()):
        (quick, done, first) = min(own)
        (slow, also_done, second) = max(own)
        if math.isclose(done, also_done, rel_tol=0.1) and slow >= max(2 * quick, 1):
            text = f"{at(second, budget, report)} took {milliseconds(slow)} a rollout and {first} {milliseconds(quick)}"
            yield Note("unequal_time", text + " for equal simulations. Compare them under a time budget too.")
            break


def _disagreements(report: Report, pairs: list[tuple[CandidateResult, PolicyResult, PolicyResult]]) -> Iterator[Note]:
    figures = {}
    for result, old, new in pairs:
        if text := _disagreement(report.metric, result, old, new):
            figures[text, result.candidate, result.budget] = result
    if figures:
        text, first, _ = next(iter(figures))
        text = f"Reward and success disagree for {_names(report, list(figures.values()))}: {text}"
        if len(figures) > 1:
            text += f" for {first}"
        yield Note("disagreement", f"{text}. The verdict is on {report.metric}; check that this is the goal.")


def _disagreement(metric: str, result: CandidateResult, old: PolicyResult, new: PolicyResult) -> str | None:
    """Give both sides' score, reward and success, if they do not all point the same way."""
    if old.mean is None or new.mean is None or result.mean_diff is None:
        return None
    figures = {metric: (result.mean_diff, f"{amount(new.mean)} against {amount(old.mean)}")}
    if old.reward is not None and new.reward is not None and not math.isclose(new.reward, new.mean):
        figures["reward"] = new.reward - old.reward, f"{amount(new.reward)} against {amount(old.reward)}"
    gains = [gain for gain, _ in figures.values()]
    stalled = False
    if old.success_rate is not None and new.success_rate is not None:
        gains.append(new.success_rate - old.success_rate)
        figures["success"] = gains[-1], f"{share(new.success_rate)} against {share(old.success_rate)}"
        stalled = result.verdict == "better" and not gains[-1] and new.success_rate < 1
    if stalled or min(gains) < 0 < max(gains):
        return ", ".join(f"{name} {text}" for name, (_, text) in figures.items())
    return None


def _pairing(report: Report, source: Scores) -> Iterator[Note]:
    # A side that always scores the same has no luck to cancel.
    steady = {(policy.policy, policy.budget) for policy in report.policies if len(set(policy.range or ())) == 1}
    lucky = [r for r in report.contenders if steady.isdisjoint({(r.baseline, r.budget), (r.candidate, r.budget)})]
    removed = [r.variance_removed for r in lucky if r.variance_removed is not None and r.n >= 30]
    if removed and report.planned and (typical := median(removed)) < _LITTLE_PAIRING:
        text = f"Pairing removed {f'only {typical:.0%}' if typical >= 0.01 else 'none'} of the variance. "
        if source.commands:
            text += "Both sides already read the same inputs, so it takes more seeds."
        elif source.named_chance:
            text += "Either the policies act very differently, which takes more seeds or a closer baseline, or an "
            text += 'event whose timing they affect needs its own stream, as in chance("service", k).'
        else:
            text += "If the world is random, give each of its events a stream of its own from the seed, as a "
            text += "simulator's chance() does, so that both sides meet the same luck."
        yield Note("pairing", text)


def _ties(source: Scores) -> Iterator[Note]:
    if tied := {series.policy: series.ties[0].size for series in source.series if series.ties}:
        text = f"{listing(list(tied))}: a score may depend on the other seeds of its batch, so intervals count "
        yield Note("tied_batches", text + f"batches of {counted(max(tied.values()), 'seed')}, not single seeds.")


def _added_luck(report: Report) -> Iterator[Note]:
    if worse := [r for r in report.contenders if r.n >= 30 and r.luck and (r.luck.saving or 1) < _LOST_TO_LUCK]:
        text = f"{_names(report, worse)}: taking luck out only widened the interval. "
        yield Note("luck", text + "Give the simulator a value(state) nearer to the return to come, or remove `luck`.")


def _inconclusive(report: Report) -> Iterator[Note]:
    open_ = [result for result in report.contenders if result.detectable and not result.identical]
    if failing := [result for result in open_ if _failures_decide(result)]:
        yield _mend_failures(report, failing)
    open_ = [result for result in open_ if not _failures_decide(result)]
    if not open_ or (report.family > 3 and any(result.verdict == "better" for result in report.contenders)):
        return
    yield _detectable(report, max(open_, key=lambda result: result.mean_diff or 0))


def _mend_failures(report: Report, failing: list[CandidateResult]) -> Note:
    seeds = counted(max(result.candidate_only_failed for result in failing), "seed")
    text = f"{_names(report, failing)} alone failed on {'up to ' if len(failing) > 1 else ''}{seeds}. Those "
    return Note("mend_failures", text + "failures count against it and widen the interval, so mend them first.")


def _too_few_ties(report: Report) -> Iterator[Note]:
    tied = [result for result in report.contenders if result.identical and result.verdict == "inconclusive"]
    if not tied or report.margin is None:
        return
    if not tied[0].interval:
        yield Note("too_few_ties", f"{NO_UNIT} No number of such seeds shows that a loss is within the margin.")
        return
    text = f"No score of {_names(report, tied)} differed, but one could on a seed that was not run. To show that a "
    text += "loss is within the margin takes more seeds"
    size = command("size", report.run, "--difference", f"{report.margin:g}") if report.run else None
    yield Note("too_few_ties", text + (":" if size else "."), size)


def _failures_decide(result: CandidateResult) -> bool:
    return result.candidate_only_failed > result.baseline_only_failed


def _detectable(report: Report, result: CandidateResult) -> Note:
    found = result.detectable or 0
    digits = difference_digits(report)
    about = f"For {at(result.candidate, result.budget, report)}, this" if len(report.comparisons) > 1 else "This"
    text = f"{about} n could have detected a difference of {digits.size(found)} (with 80% power)."
    if result.method not in ("hull", "tango"):
        return Note("detectable", f"{text} A smaller one needs more {result.limited_by}.")
    wanted = report.margin or abs(result.mean_diff or 0)
    wanted = float(f"{wanted if found / 10 <= wanted < found else found / 2:.2g}")
    problems = max(1, *(len(policy.problems) for policy in report.policies))
    seeds = float(f"{result.n / problems * (found / wanted) ** 2:.2g}")
    text += f" To detect {digits.size(wanted)}, a fresh run needs roughly {seeds:,.0f} seeds"
    size = command("size", report.run, "--difference", f"{wanted:g}") if report.run else None
    return Note("detectable", text + (":" if size else "."), size)
