"""Which column is what."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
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
_STEP = re.compile(
    r"(time/|trainer/)?(total|global|train|training|env|environment|num)?(timestep|step|epoch|iteration|update|frame)"
    r"|(time/)?(total|global|train|training|env|num)(timesteps|steps|frames)"
)
_MEASURE = re.compile(
    r"(total|mean|avg|episode|episodic|ep|eval|test|train|val|wall|cpu|run)?"
    r"(reward|return|length|len|step|timestep|time|duration|elapsed|second|loss|accuracy|success|cost|memory|std)"
    r"(s|ms|sec|rate|mean|std)?"
)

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
    baseline: str | None = None
    # The headers of a wide table that are policies.
    policies: Sequence[str] = ()
    # By policy, a glob pattern for the names that are its training runs.
    groups: Mapping[str, str] = field(default_factory=dict)
    # How many episodes at the end of each monitor count.
    last: int | None = None
    # The names of the columns of a runs x tasks array.
    tasks: Sequence[str] = ()

    def __post_init__(self) -> None:
        for role in self.columns:
            if role not in HEADERS:
                raise BadInput(f"--column: there is no role {quoted(role)}. {suggestion(role, HEADERS)}")
        if self.seed_is not in (None, "evaluation", "run"):
            raise BadInput(f"--seed-is must be evaluation or run, not {quoted(self.seed_is)}.")
        if self.decimal not in (None, "point", "comma"):
            raise BadInput(f"--decimal must be point or comma, not {quoted(self.decimal)}.")
        if self.last is not None and self.last < 1:
            raise BadInput("--last must be 1 or more.")

    def names_a_role(self, headers: Iterable[str]) -> bool:
        return not self.headers.isdisjoint(map(header_key, headers))

    def names_a_key(self, headers: Iterable[str]) -> bool:
        """Whether some header says whose score a row is."""
        keys = {key for role in ("policy", "seed", "run", "task") for key in HEADERS[role]}
        keys |= {header_key(header) for role, header in self.columns.items() if role != "score"}
        return not (keys - set(map(header_key, self.ignore))).isdisjoint(map(header_key, headers))

    @property
    def headers(self) -> set[str]:
        """Every key that marks a line as the header."""
        return {*(key for keys in HEADERS.values() for key in keys), *map(header_key, self.columns.values())} - {""}


def is_step(header: str) -> bool:
    """Whether a header is a usual name for the training step. "steps" is not: that is an episode's length."""
    return bool(_STEP.fullmatch(header_key(header)))


def is_measure(header: str) -> bool:
    return bool(_MEASURE.fullmatch(header_key(re.sub(r"\(.*\)", "", header))))


def find_roles(sheet: Sheet, hints: Hints) -> dict[str, str]:
    """By role, the header of its column."""
    roles = {}
    if sheet.scored:
        hints = replace(hints, columns={})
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
