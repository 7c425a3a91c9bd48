"""Comparing any two versions: from their stored rows, or by playing them together."""

from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from pairsweep.orchestrator.actions.history.finding import Found
from pairsweep.orchestrator.actions.history.problems import OneProblem
from pairsweep.orchestrator.actions.history.recording import stored_scores
from pairsweep.orchestrator.actions.history.requests import Overrides, version_table, with_policies
from pairsweep.orchestrator.errors import BadInput, PairsweepError
from pairsweep.orchestrator.freeze.freeze import Request
from pairsweep.orchestrator.freeze.reads import RunReads
from pairsweep.orchestrator.freeze.rechecks import outcomes, seeds_to_recheck, stored_outcomes, unrepeatable
from pairsweep.orchestrator.freeze.replays import Replayer
from pairsweep.orchestrator.notices import notice
from pairsweep.orchestrator.plan.arrangement import seed_set
from pairsweep.orchestrator.plan.identity import LaneId, lane_ids
from pairsweep.orchestrator.plan.model import Plan
from pairsweep.orchestrator.plan.positions import spans_among
from pairsweep.orchestrator.report.build import build_report
from pairsweep.orchestrator.report.model import Report, ReportOptions
from pairsweep.orchestrator.scores.breakdown import broken_down
from pairsweep.orchestrator.scores.facts import Note
from pairsweep.orchestrator.scores.features import Breakdown, with_shared_labels
from pairsweep.orchestrator.scores.from_run import read_run
from pairsweep.orchestrator.scores.model import Scores, Series
from pairsweep.orchestrator.scores.reused import why_apart_matters
from pairsweep.orchestrator.store.history import shared_rows
from pairsweep.orchestrator.store.run import Run
from pairsweep.orchestrator.sweep.load import load_sweep
from pairsweep.orchestrator.sweep.schema import SeedSet
from pairsweep.orchestrator.text import command, listing
from pairsweep.stats.scores import Rules
from pairsweep.workers.spec.faults import Lost, SetupFault
from pairsweep.workers.spec.layout import Integers
from pairsweep.workers.spec.text import counted, one_line


@dataclass(frozen=True)
class VersionPair:
    baseline: Found
    candidate: Found

    def __post_init__(self) -> None:
        one = self.baseline.version
        other = self.candidate.version
        if (one.record.id, one.policy) == (other.record.id, other.policy):
            raise BadInput(f"both sides are {one.name}. Name two versions, the baseline first.")

    @property
    def sides(self) -> tuple[Found, Found]:
        return self.baseline, self.candidate

    @property
    def names(self) -> tuple[str, str]:
        one, other = (side.version.name for side in self.sides)
        return one, f"{other}'" if one == other else other

    @property
    def mend(self) -> str:
        """How to play them together, unless one is another tool's and so has no files."""
        if any(side.version.record.stamp for side in self.sides):
            return ""
        names = [side.spelling for side in self.sides]
        return f" To run them together:\n  {command('compare', *names, '--together')}"

    def shared_seeds(self) -> Integers:
        """The seeds that both played, but for those whose input file changed in between."""
        return shared_rows(*map(_table, self.sides))[0]["seed"]


def _table(side: Found) -> np.ndarray:
    record = side.version.record
    if not side.run:
        if record.scored:
            return side.history.scores(record)
        raise BadInput(f"{record.name} is gone, and the history keeps the scores of tuning seeds only.")
    if side.run.plan.tuning or (table := stored_scores(side.run)) is None:
        raise BadInput(f"{side.run.path} is unfinished or a search, so its rows are no sample to compare.")
    return table


def compare_stored(
    pair: VersionPair, breakdown: Breakdown, rules: dict[str, Any], options: ReportOptions | None = None
) -> Report:
    """Report two versions on the seeds that both played. `rules` replace the candidate's own, such as `margin`."""
    _refuse_other_problem(pair)
    seeds = pair.shared_seeds()
    if not len(seeds):
        raise BadInput(f"{listing(pair.names)} share no seed with the same input.{pair.mend}")
    old, new = (_read(side, name, seeds, breakdown) for side, name in zip(pair.sides, pair.names, strict=True))
    terms = new if pair.candidate.run or not (pair.baseline.run or pair.candidate.version.record.stamp) else old
    series = with_shared_labels(_in_one_setting(pair, old, new))
    chosen = "These versions were picked after their scores were seen. Only fresh seeds confirm a lead."
    source = Scores(
        series,
        pair.names[0],
        _with_rules(terms.rules, rules),
        title=" and ".join(pair.names),
        metric=terms.metric,
        references=terms.references,
        budgets=terms.budgets,
        notes=[Note("look", chosen)],
        planned=len(series) * len(seeds),
        planned_seeds=len(seeds),
        seed_set=terms.seed_set,
        named_chance=terms.named_chance,
        commands=terms.commands,
    )
    if reason := _why_no_verdict(pair, seeds):
        source = replace(source, unjudged={pair.names[1]: reason})
    return build_report(broken_down(source, breakdown) if breakdown.names else source, options)


def _with_rules(rules: Rules, given: dict[str, Any]) -> Rules:
    try:
        return replace(rules, **_given(given))
    except ValueError as error:
        raise BadInput(f"{error}.") from None


def _given(rules: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in rules.items() if value is not None}


def _refuse_other_problem(pair: VersionPair) -> None:
    old, new = (side.version.record for side in pair.sides)
    if old.opponent or new.opponent:
        raise BadInput(f"only games between {listing(pair.names)} can say which is the better bot.{pair.mend}")
    if old.stamp and new.stamp:
        raise BadInput("neither is a run of pairsweep's. `pairsweep analyze` compares two files of results.")
    if not (old.problems and new.problems):
        return
    others = f"{listing(pair.names)} played other problems"
    if [name for name, _ in old.problems] != [name for name, _ in new.problems]:
        raise BadInput(f"{others}.{pair.mend}")
    for index in range(len(new.problems)):
        if changed := OneProblem(pair.candidate.history, new, index).admit(old, index):
            raise BadInput(f"{others}, which differ in {listing(changed)}.{pair.mend}")


def _read(side: Found, name: str, seeds: Integers, breakdown: Breakdown) -> Scores:
    """One version's series on these seeds, from its run if that is still there."""
    version = side.version
    if side.run:
        source = read_run(side.run, breakdown.names)
        series = [one for one in source.series if one.policy == version.policy]
    else:
        lanes = [index for index, play in enumerate(version.record.plays) if play.policy == version.policy]
        if len(lanes) > 1 or breakdown.names:
            raise BadInput(f"only the scores of {name} are left, which are not enough for this. Try --together.")
        table = _table(side)
        series = [Series(name, table["score"][:, lanes[0]], table["seed"], elapsed_ms=table["ms"][:, lanes[0]])]
        record = version.record
        rules = Rules(record.objective or "max", failure_score=record.failure_score, scale=record.scale)
        source = Scores(series, name, rules, seed_set="tuning")
    return replace(source, series=[replace(_on(one, seeds), policy=name, against=None) for one in series])


def _on(series: Series, seeds: Integers) -> Series:
    own = np.asarray(series.seeds)
    taken = series.take(np.intersect1d(seeds, own, return_indices=True)[2])
    # Counters are sums over all the seeds.
    return taken if len(own) == len(seeds) else replace(taken, counters={})


def _in_one_setting(pair: VersionPair, old: Scores, new: Scores) -> list[Series]:
    """Both sides' series. Scores that are left without their run take the other side's problem and budget."""
    series = [*old.series, *new.series]
    if not (pair.baseline.run and pair.candidate.run) and len(series) == 2:
        known = series[0] if pair.baseline.run else series[1]
        return [replace(one, problem=known.problem, budget=known.budget) for one in series]
    settings = [{(one.problem, one.budget) for one in side.series} for side in (old, new)]
    if settings[0] != settings[1]:
        raise BadInput(f"{listing(pair.names)} ran under other budgets.{pair.mend}")
    return series


def _why_no_verdict(pair: VersionPair, seeds: Integers) -> str | None:
    old, new = (side.run for side in pair.sides)
    if not (old and new):
        name = pair.names[1] if old else pair.names[0]
        return f"The two sides ran at different times, and without its run {name} cannot be checked.{pair.mend}"
    if old.plan.look.holdout or new.plan.look.holdout:
        return "A holdout gives one verdict, which is in its own run's report."
    if _limits(old.plan) != _limits(new.plan):
        return f"The two sides had other deadlines or limits.{pair.mend}"
    if old.plan.id == new.plan.id and _ran_together(old.plan, {side.version.policy for side in pair.sides}):
        return None
    for side, run, name in zip(pair.sides, (old, new), pair.names, strict=True):
        if reason := _why_not_repeated(run, side.version.policy, name, seeds):
            return reason + pair.mend
    return None


def _limits(plan: Plan) -> set[LaneId]:
    lanes = zip(lane_ids(plan), plan.tasks.lanes, strict=True)
    return {identity._replace(policy="", problem=lane.problem.name or "") for identity, lane in lanes}


def _ran_together(plan: Plan, policies: set[str]) -> bool:
    """Each candidate runs beside the baseline, but two of them may be in different blocks."""
    if plan.reused and not plan.copied_together:
        return False
    return plan.sweep.baseline in policies or sum(map(len, plan.tasks.stages)) == 1


def _why_not_repeated(run: Run, policy: str, name: str, seeds: Integers) -> str | None:
    lanes = [index for index, lane in enumerate(run.plan.tasks.lanes) if lane.policy.name == policy]
    timed = any(run.plan.tasks.lanes[lane].timed for lane in lanes)
    if timed or policy in unrepeatable(run):
        return why_apart_matters(name, timed=timed)
    unchecked = f"The two sides ran at different times, and {name} cannot be checked:"
    if changed := RunReads(run).changes(lanes):
        return f"{unchecked} {listing(changed)}."
    chosen = seeds_to_recheck([(run, lanes, spans_among(seeds))])
    notice(one_line(f"Playing {counted(len(chosen) * len(lanes), 'rollout')} of {name} again, as a check"))
    stored = stored_outcomes(run, chosen)
    try:
        with closing(_play_again(run, lanes, chosen)) as batches:
            repeated = all(outcomes([rows], chosen).items() <= stored.items() for rows in batches)
    except (SetupFault, Lost, PairsweepError) as fault:
        return f"{unchecked} {str(fault).split('. ')[0]}."
    return None if repeated else why_apart_matters(name, timed=False)


def _play_again(run: Run, lanes: list[int], seeds: list[int]) -> Generator[pa.RecordBatch, None, None]:
    for lane in lanes:
        with closing(Replayer(run, lane, seeds)) as replayer:
            yield from map(replayer.play, seeds)


def together_request(pair: VersionPair, count: int | None, rules: dict[str, Any]) -> Request:
    """The request that plays both versions on today's problem: on the candidate's seeds, or on `count` of them."""
    home = pair.candidate.history.home
    if pair.baseline.history.home != home:
        raise BadInput(f"{listing(pair.names)} belong to sweeps in different folders.")
    tables = {name: version_table(side.recorded()) for side, name in zip(pair.sides, pair.names, strict=True)}
    sweep_file = pair.candidate.version.record.sweep_file
    if sweep_file and (home / sweep_file).exists():
        sweep = load_sweep(home / sweep_file)
    elif pair.candidate.run:
        sweep = pair.candidate.run.plan.sweep
        sweep_file = None
    else:
        raise BadInput(f"the sweep of {pair.names[1]} is gone, so there is no problem to play.")
    sweep = with_policies(sweep.model_copy(update=_given(rules)), pair.names[0], tables)
    request = Request(sweep, home, sweep_file)
    record = pair.candidate.version.record
    if count is None and record.scored:
        seeds = pair.candidate.history.scores(record)["seed"]
        listed = range(seeds[0], seeds[-1] + 1) if (np.diff(seeds) == 1).all() else seeds.tolist()
        tuning = SeedSet.model_validate(listed).model_copy(update={"params": seed_set(sweep, "tuning").params})
        request = replace(request, sweep=sweep.model_copy(update={"seeds": sweep.seeds | {"tuning": tuning}}))
    return replace(Overrides(count, reuse=False).applied(request, None), against=pair.names[0])
