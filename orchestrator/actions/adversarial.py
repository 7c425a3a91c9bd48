"""A run's failed and worst seeds, and adding them to the sweep file's adversarial set."""

import codecs
import os
import re
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import tomlkit
from tomlkit.exceptions import TOMLKitError

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.protocol.winner import named_candidates
from pairsweep.orchestrator.report.model import ReportOptions
from pairsweep.orchestrator.report.normaliser import Normaliser
from pairsweep.orchestrator.scores.model import Scores
from pairsweep.orchestrator.scores.sides import gather, matches
from pairsweep.orchestrator.store.files import replace_file
from pairsweep.orchestrator.sweep.load import load_sweep, parse_sweep
from pairsweep.orchestrator.sweep.schema import SeedSet
from pairsweep.stats.describe import worst_pairs
from pairsweep.stats.scores import finished
from pairsweep.workers.spec.job import Policy

NAME = "adversarial"
MAX_LISTED = 10_000


def failed_seeds(source: Scores, names: Iterable[str]) -> list[int]:
    wanted, found = set(names), set()
    for series in source.series:
        if series.policy in wanted and series.seeds is not None:
            found |= {int(series.seeds[at]) for at in np.flatnonzero(np.isnan(series.scores))[: 10 * MAX_LISTED]}
    return sorted(found)


def worst_seeds(source: Scores, policies: list[Policy], policy: str | None, count: int) -> list[int]:
    """The candidates' largest losses to the baseline, or a lone policy's worst scores. The worst comes first."""
    names, rules = named_candidates(policies, source.baseline, policy), source.rules
    sides, problems = gather(source.series, source.baseline), Normaliser(source, ReportOptions())
    baselines = {side.budget: side for side in sides if side.policy == source.baseline}
    losses = [
        (match.candidate[0], match.differences(rules) / problems.span(match.candidate[0].problem))
        for side in sides
        if side.policy in names
        for match in matches(baselines[side.budget], side)
    ]
    for series in (series for side in sides for series in side.headline if not names):
        if len(scored := finished(series.scores)):
            losses.append((series, rules.sign * (series.scores - scored.mean())))
    found = [
        (float(own[at]), int(series.seeds[at]))
        for series, own in losses
        if series.seeds is not None
        for at in worst_pairs(own, count)
    ]
    return list(dict.fromkeys(seed for _, seed in sorted(found)))[:count]


def add_seeds(path: Path, seeds: list[int], params: dict[str, Any]) -> list[int]:
    """Add to the adversarial set of the sweep file at `path`, changing nothing else. Returns those that were new."""
    sweep = load_sweep(path)
    before = sweep.seeds.get(NAME)
    if before and before.values and before.params != params:
        raise BadInput(
            f"{path}: seeds.{NAME} has other params than the run's seeds had, so these cases would not recur."
        )
    known = before.values if before else []
    if not (new := [seed for seed in seeds if seed not in known]):
        return []
    if len(known) + len(new) > MAX_LISTED:
        raise BadInput(f"{path}: seeds.{NAME} would have {len(known) + len(new):,} seeds. The limit is {MAX_LISTED:,}.")
    after = SeedSet(seeds=[*known, *new], params=params)

    data = path.read_bytes()
    text = data.decode("utf-8-sig")
    windows = 0 < text.count("\r\n") == text.count("\n")
    try:
        text = _edited(text.replace("\r\n", "\n") if windows else text, before, after)
        result = parse_sweep(tomllib.loads(text), str(path))
    except (ValueError, TypeError, TOMLKitError, BadInput):
        result = None
    if result != sweep.model_copy(update={"seeds": sweep.seeds | {NAME: after}}):
        raise BadInput(f"{path} is laid out in a way that cannot be edited safely. Add these to seeds.{NAME}: {new}")
    mark = codecs.BOM_UTF8 * data.startswith(codecs.BOM_UTF8)
    real = Path(os.path.realpath(path))
    try:
        with open(real, "r+b"):  # a file that may not be written is not replaced either
            mode = real.stat().st_mode
        replace_file(real, mark + (text.replace("\n", "\r\n") if windows else text).encode())
        real.chmod(mode)
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror}.") from None
    return new


def _edited(text: str, before: SeedSet | None, after: SeedSet) -> str:
    sets = tomllib.loads(text)["seeds"]
    if not isinstance(sets, dict) or sets.keys() & SeedSet.model_fields.keys():
        text = _named_tuning(text)
    document: Any = tomlkit.parse(text)
    sets = document["seeds"]
    if before and before.seeds is not None and before.params == after.params:
        listed = sets[NAME]["seeds"] if isinstance(sets[NAME], dict) else sets[NAME]
        listed.extend(after.values[len(before.seeds) :])
    elif after.params:
        table = tomlkit.inline_table()
        table.update(seeds=after.seeds, params=after.params)
        sets[NAME] = table
    else:
        sets[NAME] = after.seeds
    return tomlkit.dumps(document)


def _named_tuning(text: str) -> str:
    """The one set without a name becomes `seeds.tuning` where it stands. tomlkit would move it from its comments."""
    for start, after in ((r"\[ *seeds", r" *[.\]]"), ("seeds", r" *\."), ("seeds", r"[ \t]*=")):
        text, count = re.subn(rf"(?m)^[ \t]*{start}(?={after})", r"\g<0>.tuning", text, count=int("=" in after))
        if count:
            break
    return text
