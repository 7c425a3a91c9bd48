"""Which column is what."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.scores.imported.sheet import Sheet, header_key, quoted
from pairsweep.workers.spec.text import suggestion

# The headers that have each role without being told, as `header_key` spells them.
HEADERS = {
    "policy": ("policy",),
    "score": ("score",),
    "seed": ("seed", "evalseed", "evaluationseed"),
    "run": ("run", "trainingrun", "trainseed", "trainingseed"),
    "task": ("task", "problem"),
    "checkpoint": ("checkpoint",),
    "budget": ("budget",),
    "status": ("status",),
}

Decimal = Literal["point", "comma"]


@dataclass(frozen=True)
class Hints:
    """What the user said about the tables, where they could be read in two ways."""

    # By role, its column's header.
    columns: Mapping[str, str] = field(default_factory=dict)
    ignore: Sequence[str] = ()
    seed_is: Literal["evaluation", "run"] | None = None
    paired: bool = False
    decimal: Decimal | None = None

    @property
    def headers(self) -> set[str]:
        """Every key that marks a line as the header."""
        return {*(key for keys in HEADERS.values() for key in keys), *map(header_key, self.columns.values())} - {""}


def parse_columns(words: Iterable[str]) -> dict[str, str]:
    columns = {}
    for word in words:
        role, _, header = word.partition("=")
        if not header.strip():
            raise BadInput(f"--column {word}: expected ROLE=HEADER, such as --column score=return.")
        if (role := role.strip().lower()) not in HEADERS:
            raise BadInput(f"--column {word}: there is no role {quoted(role)}. {suggestion(role, HEADERS)}")
        columns[role] = header.strip()
    return columns


def find_roles(sheet: Sheet, hints: Hints) -> dict[str, str]:
    """By role, the header of its column."""
    roles = {}
    for role, wanted in hints.columns.items():
        if not (header := _only(sheet, role, [header_key(wanted)], sheet.columns, wanted)):
            raise BadInput(f"{sheet.file} has no column {quoted(wanted)}. {suggestion(wanted, sheet.columns)}")
        roles[role] = header
    free = [header for header in sheet.columns if header not in roles.values()]
    for role, keys in HEADERS.items():
        # A sheet whose format is known has its own headers first, and then whatever a user recorded.
        exact = next((header for header in free if header_key(header) in keys), "") if sheet.settled else ""
        if role not in hints.columns and (header := _only(sheet, role, keys, free, exact)):
            roles[role] = header
    return roles if sheet.settled else _settle_seed(sheet, roles, hints)


def _only(sheet: Sheet, role: str, keys: Sequence[str], headers: Iterable[str], exact: str) -> str:
    found = [header for header in headers if header_key(header) in keys]
    if exact in found:
        return exact
    if len(found) > 1:
        both = f"{quoted(found[0])} and {quoted(found[1])}"
        raise BadInput(f"{sheet.file}: both {both} could be the {role}. Choose with --column {role}=HEADER.")
    return found[0] if found else ""


def _settle_seed(sheet: Sheet, roles: dict[str, str], hints: Hints) -> dict[str, str]:
    if "seed" not in roles:
        return roles
    if hints.seed_is == "run":
        if "run" in roles:
            raise BadInput(f"--seed-is run: {sheet.file} has its training runs in {quoted(roles['run'])} already.")
        return {("run" if role == "seed" else role): header for role, header in roles.items()}
    said = hints.seed_is or "seed" in hints.columns or header_key(roles["seed"]) != "seed"
    beside = [roles[role] for role in ("task", "checkpoint") if role in roles]
    if beside and not said and "run" not in roles:
        raise BadInput(
            f"{sheet.file}: beside {quoted(beside[0])}, {quoted(roles['seed'])} may be the evaluation seed or the "
            "training run.\nAdd --seed-is evaluation if equal seeds met the same episode, or else --seed-is run."
        )
    return roles
