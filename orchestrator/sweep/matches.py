"""The checks of a sweep file that are particular to matches."""

from typing import TYPE_CHECKING

from pairsweep.workers.spec.job import Problem
from pairsweep.workers.spec.kinds import POLICY_KINDS
from pairsweep.workers.spec.words import placeholders

if TYPE_CHECKING:
    from pairsweep.orchestrator.sweep.schema import PolicyTable, Sweep

MAX_OPENING_MOVES = 1000
# The keys of [problem], and of the file, that mean nothing where games are won and lost.
_UNUSED_BY_GAMES = ("discount", "score", "invalid_action", "reference", "invalid_exits", "score_pattern", "luck")
_UNUSED_BY_MATCHES = ("objective", "failure_score", "scale", "aggregate")


def check_game(problem: Problem) -> None:
    if not problem.traits.is_match:
        if problem.openings or problem.opening_moves:
            raise ValueError("openings are for matches, which need game, openspiel, pettingzoo or referee.")
        return
    for key in _UNUSED_BY_GAMES if problem.referee else (*_UNUSED_BY_GAMES, "invalid_scores"):
        if getattr(problem, key) != getattr(Problem(), key):
            raise ValueError(f"a game is won, drawn or lost, so `{key}` has no meaning. Remove it.")
    if not 0 <= problem.opening_moves <= MAX_OPENING_MOVES:
        raise ValueError(f"opening_moves must be from 0 to {MAX_OPENING_MOVES:,}, not {problem.opening_moves}.")
    if problem.referee:
        _check_referee(problem, set(placeholders(problem.referee)))


def _check_referee(problem: Problem, used: set[str]) -> None:
    if "p3" in used:
        raise ValueError("referee: matches are for two players, and this line has {p3}.")
    if not {"p1", "p2"} <= used:
        raise ValueError('referee: it must be given both bots, as in "./referee {p1} {p2} {seed}".')
    if problem.opening_moves or problem.max_steps:
        key = "opening_moves" if problem.opening_moves else "max_steps"
        raise ValueError(f"{key}: only the referee knows its game's moves. Give it {{seed}} or a param instead.")
    if bool(problem.openings) != ("opening" in used):
        raise ValueError("referee: {opening} is a line of the `openings` file. Give both, or neither.")


def check_match(sweep: "Sweep") -> None:
    problems = list(sweep.problems.values()) or [sweep.problem or Problem()]
    if not any(problem.traits.is_match for problem in problems):
        _refuse_match_keys(sweep)
        return
    if not all(problem.traits.is_match for problem in problems):
        raise ValueError("problems: games and other problems cannot share a sweep.")
    if len(sweep.policies) < 2:
        raise ValueError("policies: a match needs two bots. To have one play itself, list it under two names.")
    for key in _UNUSED_BY_MATCHES:
        if getattr(sweep, key) != type(sweep).model_fields[key].default:
            raise ValueError(f"{key}: a match is scored by wins, draws and losses, and a forfeit is a loss. Remove it.")
    for name, policy in sweep.policies.items():
        for problem in problems:
            _check_bot(name, policy, problem)


def _refuse_match_keys(sweep: "Sweep") -> None:
    if sweep.round_robin:
        raise ValueError("round_robin: it is for matches, which need game, openspiel, pettingzoo or referee.")
    for name, policy in sweep.policies.items():
        if policy.budget:
            raise ValueError(f"policies.{name}: only a match's bots have budgets of their own. Use `budgets`.")


def _check_bot(name: str, policy: "PolicyTable", problem: Problem) -> None:
    traits = POLICY_KINDS[policy.kind]
    if problem.traits.has_world and not traits.plays_in_world:
        raise ValueError(f"policies.{name}: the bots of {problem.declaration[0]} are agents. Write agent = ...")
    if not problem.traits.has_world and not traits.runs_in_child:
        raise ValueError(f"policies.{name}: a referee's bots are commands. Write command = ...")
    if policy.command and (unknown := {"input", "output"} & set(placeholders(policy.command))):
        raise ValueError(f"policies.{name}: a bot has no {{{unknown.pop()}}}. It talks on stdin and stdout.")
