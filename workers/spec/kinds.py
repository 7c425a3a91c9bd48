"""The kinds of policy and of problem. Other code asks about a trait, and never about a kind's name."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class PolicyKind:
    # Its target is "file.py:name", which a host imports. Otherwise it is a command line.
    imports_python: bool
    # It runs as a child of the runner, so the runner's own memory and timers are not the policy's.
    runs_in_child: bool
    # It only chooses actions, and needs a problem with a world.
    plays_in_world: bool
    # The module whose `load(lane, workplace, target, params)` returns its `Player`.
    player: str


# By the key that declares one in a sweep file.
POLICY_KINDS = {
    "rollout": PolicyKind(
        imports_python=True, runs_in_child=False, plays_in_world=False, player="pairsweep.workers.players.functions"
    ),
    "agent": PolicyKind(
        imports_python=True, runs_in_child=False, plays_in_world=True, player="pairsweep.workers.players.agent"
    ),
    "command": PolicyKind(
        imports_python=False,
        runs_in_child=True,
        plays_in_world=False,
        player="pairsweep.workers.players.commands.player",
    ),
}


@dataclass(frozen=True, kw_only=True)
class ProblemKind:
    # The keys of [problem] that declare it.
    keys: tuple[str, ...]
    # It has steps that an agent can play, and its score is a return.
    has_world: bool = False
    # It draws from named streams, so two policies meet the same luck whatever they do.
    named_chance: bool = False
    # What a node must be able to import, besides the user's code.
    modules: tuple[str, ...] = ()
    # Two policies play each other, and a seed is two games with the seats swapped.
    is_match: bool = False


SIMULATOR = ProblemKind(keys=("simulator",), has_world=True, named_chance=True)
GYMNASIUM = ProblemKind(keys=("gymnasium",), has_world=True, modules=("gymnasium",))
PROGRAMS = ProblemKind(keys=("input", "generator", "scorer", "judge"))
GAME = ProblemKind(keys=("game",), has_world=True, named_chance=True, is_match=True)
OPENSPIEL = ProblemKind(keys=("openspiel",), has_world=True, modules=("pyspiel",), is_match=True)
PETTINGZOO = ProblemKind(keys=("pettingzoo",), has_world=True, modules=("pettingzoo",), is_match=True)
REFEREE = ProblemKind(keys=("referee",), is_match=True)
# Policies that score themselves need no problem.
UNDECLARED = ProblemKind(keys=())
PROBLEM_KINDS = (SIMULATOR, GYMNASIUM, PROGRAMS, GAME, OPENSPIEL, PETTINGZOO, REFEREE)

# The keys of [problem] that may name Python code.
PROBLEM_TARGETS = ("simulator", "gymnasium", "score", "game", "pettingzoo")
# Those that only matches use.
MATCH_KEYS = ("game", "openspiel", "pettingzoo", "referee", "openings", "opening_moves")
