"""Reading a sweep, and turning what is wrong with it into one message."""

import dataclasses
import re
import tomllib
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.sweep.cases import with_case_seeds
from pairsweep.orchestrator.sweep.schema import PolicyTable, SeedSet, Sweep
from pairsweep.workers.spec.job import Problem
from pairsweep.workers.spec.text import suggestion

MAX_BYTES = 10_000_000
_MISSING = {
    "baseline": 'Name the policy to compare against: baseline = "old".',
    "seeds": "Say how many, before the first [table]: seeds = 200.",
    "policies": 'Add a table such as [policies.old] with rollout = "old.py:run".',
}


def read_toml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise BadInput(f"{path}: a sweep file may be at most {MAX_BYTES // 10**6} MB.")
        text = path.read_text(encoding="utf-8-sig")
        return tomllib.loads(text)
    except FileNotFoundError:
        above = next((folder for folder in Path.cwd().parents if (folder / path).is_file()), None)
        mend = f"There is one in {above}." if above else "`pairsweep init` writes one."
        raise BadInput(f"{path}: no such file. {mend}") from None
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise BadInput(f"{path}: not UTF-8 text. Save it with that encoding.") from None
    except tomllib.TOMLDecodeError as error:
        # Escaped, so that a curly quote or a no-break space shows.
        number = re.search(r"at line (\d+)", str(error))
        line = ": " + ascii(text.split("\n")[int(number[1]) - 1][:200])[1:-1] if number else "."
        raise BadInput(f"{path}: not valid TOML: {error}{line}") from None


def load_sweep(path: Path) -> Sweep:
    return with_case_seeds(parse_sweep(read_toml(path), str(path)), path.parent)


def parse_sweep(keys: dict[str, Any], origin: str) -> Sweep:
    try:
        return Sweep.model_validate(keys)
    except ValidationError as invalid:
        # A misspelt key also shows as a missing one, and is the better thing to hear.
        error = min(invalid.errors(), key=lambda error: not _is_unknown_key(error))
        raise BadInput(f"{origin}: {_explain(error, keys)}") from None


def two_policies(baseline: object, candidate: object, keys: dict[str, Any]) -> dict[str, Any]:
    """The keys of `compare`'s sweep. Its two policies are agents if there is a problem."""
    kind = "agent" if keys.get("problem") else "rollout"
    return {**keys, "baseline": "baseline", "policies": {"baseline": {kind: baseline}, "candidate": {kind: candidate}}}


def _is_unknown_key(error: Any) -> bool:
    return error["type"] in ("extra_forbidden", "unexpected_keyword_argument")


def _explain(error: Any, keys: dict[str, Any]) -> str:
    place = [str(part) for part in error["loc"]]
    if place[:2] == ["seeds", "tuning"] and not isinstance(keys["seeds"], dict):
        place = ["seeds"]
    if _is_unknown_key(error) and error["loc"][-1] == place[-1]:
        key = place.pop()
        if place and key in Sweep.model_fields:
            text = f'"{key}" belongs at the top of the file, before the first [table].'
        else:
            text = f'unknown key "{key}". {suggestion(key, _known_keys(place))}'
    elif error["type"] == "missing" and len(place) == 1:
        key = place.pop()
        text = f'"{key}" is missing. {_MISSING[key]}'
    elif error["type"] == "value_error":
        text = str(error["ctx"]["error"])
    elif error["type"] in ("model_type", "dict_type", "dataclass_type"):
        text = f"should be a table, not {error['input']!r}."
    else:
        text = f"{error['msg'].removeprefix('Input ')}, not {error['input']!r}."
    return f"{'.'.join(place)}: {text}" if place else text


def _known_keys(place: list[str]) -> list[str]:
    if not place:
        return list(Sweep.model_fields)
    if place[0].startswith("problem"):
        return [field.name for field in dataclasses.fields(Problem)]
    return list(PolicyTable.model_fields if place[0] == "policies" else SeedSet.model_fields)
