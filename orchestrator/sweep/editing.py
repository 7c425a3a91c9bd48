"""Adding seeds to a sweep file's adversarial set, without disturbing its layout or comments."""

import codecs
import os
import re
import tomllib
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.files import replace_file
from pairsweep.orchestrator.sweep.cases import with_case_seeds
from pairsweep.orchestrator.sweep.load import load_sweep, parse_sweep
from pairsweep.orchestrator.sweep.schema import SeedSet

NAME = "adversarial"


MAX_LISTED = 10_000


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
        result = with_case_seeds(parse_sweep(tomllib.loads(text), str(path)), path.parent)
    except (ValueError, TypeError, TOMLKitError, BadInput):
        result = None
    if result != sweep.model_copy(update={"seeds": sweep.seeds | {NAME: after}}):
        raise BadInput(f"{path} is laid out in a way that cannot be edited safely. Add these to seeds.{NAME}: {new}")
    mark = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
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
