"""The export of a match, read back as its lanes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.plan.pairings import BLOCK_LANES
from pairsweep.orchestrator.scores.games import GameNumbers
from pairsweep.orchestrator.scores.imported.long_form import Exported, LongForm
from pairsweep.orchestrator.scores.imported.roles import Hints
from pairsweep.orchestrator.scores.imported.sheet import Sheet, labels
from pairsweep.orchestrator.scores.model import Labels, Series, with_pairings
from pairsweep.orchestrator.scores.sides import same_seeds
from pairsweep.workers.spec.matches import DRAW, GAME, LOSS, WIN, rival

_AGAIN = "Export the run again, and keep all of it."


def match_labels(sheet: Sheet, found: dict[str, Labels], recorded: Exported | None) -> dict[str, Labels]:
    """The labels with each row's game, and with the budget of its block in place of the bot's own."""
    if not recorded or GAME not in sheet.columns:
        raise BadInput(f'{sheet.file} is of a match, and lacks its "pairsweep" cell or its "{GAME}" column. {_AGAIN}')
    found = {role: own for role, own in found.items() if role != "budget"} | {GAME: labels(sheet.columns[GAME])}
    lanes = found["lane"]
    if not all(name.isdecimal() and int(name) < BLOCK_LANES * len(recorded.settings) for name in lanes.names[1:]):
        raise BadInput(f'{sheet.file}: "lane" is not as export wrote it. {_AGAIN}')
    if not any(recorded.settings):
        return found
    names = ["", *dict.fromkeys(filter(None, recorded.settings))]
    codes = [names.index(recorded.settings[int(name) // BLOCK_LANES] or "") for name in lanes.names[1:]]
    return found | {"budget": Labels(np.array([0, *codes])[lanes.codes], names)}


def exported_games(form: LongForm) -> GameNumbers | None:
    """The numbers of the form's games, if it is a match's."""
    if GAME not in form.labels:
        return None
    seen = [game for export in form.exports if export for game in export.seen_games]
    return GameNumbers(form.labels[GAME].names, seen)


def as_match_lanes(series: Sequence[Series], lanes: Sequence[int]) -> list[Series]:
    """Tell each series whom it met. `lanes` has their numbers, in order. Refuses a pair that lacks a row."""
    for start in range(0, len(series), BLOCK_LANES):
        block = series[start : start + BLOCK_LANES]
        first = lanes[start] - lanes[start] % BLOCK_LANES
        if list(lanes[start : start + BLOCK_LANES]) != list(range(first, first + BLOCK_LANES)) or not same_seeds(block):
            raise BadInput(f"some pairs of games of {block[0].policy} lack one of their four rows. {_AGAIN}")
        if not all((np.isnan(one.scores) | np.isin(one.scores, (WIN, DRAW, LOSS))).all() for one in block):
            raise BadInput(f"a game's score is 1, 0.5 or 0, but some of {block[0].policy}'s games have another.")
    met = [replace(one, opponent=series[rival(index)].policy) for index, one in enumerate(series)]
    # The candidate has the first lane of its block, and the last.
    outer = (0, BLOCK_LANES - 1)
    return with_pairings(met, [rival(index) if index % BLOCK_LANES in outer else None for index in range(len(met))])


def check_match_options(run: Exported, baseline: str, given: Mapping[str, Any], hints: Hints) -> None:
    """Refuse the options that would make something else of a match's rows."""
    changed = [name for name in given if name not in ("margin", "alpha") and given[name] != getattr(run.rules, name)]
    others = {"baseline": baseline != run.baseline, "column": hints.columns, "group": hints.groups}
    if changed := changed + [name for name, used in others.items() if used]:
        raise BadInput(f"--{changed[0].replace('_', '-')} does not apply to a match. --margin and --alpha do.")
