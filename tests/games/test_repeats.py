"""Repeated games under a referee, whatever else the bots and the referee put on their lines."""

from hashlib import blake2b

import numpy as np
import pytest
from games.tables import sweep

from pairsweep.orchestrator.scores.games import GameNumbers
from pairsweep.orchestrator.scores.matches import Encounter
from pairsweep.orchestrator.scores.model import Series
from pairsweep.workers.players.matches.transcript import Transcript, game_digest
from pairsweep.workers.spec.matches import readings_of, sealed

SEEDS = 12
# Four moves each. The second seat is told the first's whole line, and both the time left. The higher sum wins.
REFEREE = """
a=$(for turn in 1 2 3 4; do echo $turn $$; done | $1)
b=$(echo "$a" | while read line; do echo $((turn += 1)) $$ $line; done | $2)
sum() { total=0; while read word move rest; do total=$((total + move)); done; echo $((total / 100)); }
echo "$a" | sum; echo "$b" | sum
"""
# Its pid stands for a node count. With a seed, its moves vary and its sum of hundreds does not.
BOT = "while read turn rest; do echo MOVE $(($1 + (turn + ${2:-0} / (turn * 1000)) % 20)) $$; done"


@pytest.mark.parametrize(("seed", "verdict", "repeats"), [("", "inconclusive", SEEDS - 1), ("{seed}", "better", 0)])
def test_counts_and_clocks_on_both_sides_hide_no_repeat_and_make_none(project, seed, verdict, repeats):
    bots = {"old": f"sh bot.sh 100 {seed}", "new": f"sh bot.sh 200 {seed}"}
    problem = 'referee = "sh referee.sh {p1} {p2}"'
    project.write(
        {"referee.sh": REFEREE, "bot.sh": BOT, "sweep.toml": sweep(bots, problem, seeds=SEEDS, kind="command")}
    )
    [result] = project.run()["comparisons"]
    assert (result["verdict"], result["match"]["repeated_pairs"]) == (verdict, repeats)
    assert project.json("analyze", "run")["comparisons"][0]["match"] == result["match"]
    assert "reproduces the stored" in project.cli("replay", "run", "--policy", "new", "--seed", 0, "--seat", 0).stdout


def transcript(said, told):
    bot = Transcript()
    for byte in said.encode():
        bot.say(bytes([byte]))
    bot.heard.update(told.encode())
    return bot


def digest(said, told, points=(1, 0)):
    return game_digest(None, [transcript(said, told)] * 2, points)


def repeats_among(digests):
    games = GameNumbers(["", *digests], []).of(np.arange(len(digests)) + 1)
    rival = Series("old", np.zeros(len(digests)), range(len(digests)))
    own = Series("new", np.ones(len(digests)), range(len(digests)), against=rival, **games)
    return int(Encounter(own, own).repeats.sum())


def lines(form, seed, turns=10):
    """`move` follows from the turn, `free` from the seed too, and `noise` is never the same."""
    values = (
        {"turn": turn, "move": turn * 7 % 5, "free": hash((seed, turn)) % 9, "noise": hash((turn, seed)) % 10**6}
        for turn in range(turns)
    )
    return "".join(form.format(**own) + "\n" for own in values)


@pytest.mark.parametrize(
    ("said", "told"),
    [
        ("{noise} MOVE {move}", "{move}"),
        ("info nodes {noise}\nbestmove {move}", "{move}"),
        ("{move}", "{noise} {move}"),
        ("MOVE 0 {move} 4 sims={noise}", "{noise}\n{move}"),
        ("{noise} MOVE {move}", "{noise} {move}"),
        ("{turn} {noise} {noise} {move}", "{noise}"),
        ("info {noise} {noise}\nbestmove - - {move}", "go {noise}"),
        ("WAIT {noise}ms", "WAIT {noise}ms"),
        ("2 (0.{noise} s, {noise}µs)", "{noise}"),
    ],
)
def test_one_game_is_known_through_any_comment(said, told):
    assert repeats_among([digest(lines(said, seed), lines(told, seed)) for seed in range(SEEDS)]) == SEEDS - 1


@pytest.mark.parametrize(
    "said", ["{free}", "MOVE 0 {free} {noise}", "PLAY {free}s", "{free} {noise}ms", "{free} t={turn}"]
)
@pytest.mark.parametrize("greeting", ["", "ready\n"])
def test_different_games_with_one_result_and_length_are_no_repeats(said, greeting):
    assert not repeats_among([digest(greeting + lines(said, seed), lines("{free}", seed)) for seed in range(SEEDS)])


def test_a_bot_that_always_makes_one_move_is_read_as_its_opponent_is():
    def game(seed):
        bots = [transcript(lines(said, seed), lines("{noise}", seed)) for said in ("1 {noise}", "{move} {noise}")]
        return game_digest(None, bots, (0, 1))

    assert repeats_among(list(map(game, range(SEEDS)))) == SEEDS - 1


def test_a_turn_counter_before_the_move_makes_no_repeats_where_the_last_mover_wins():
    lengths = {seed: 10 + seed % 3 for seed in range(SEEDS)}
    games = [(lines("{move} {free}", seed, n), lines("{free}", seed, n), (n % 2, 0)) for seed, n in lengths.items()]
    assert not repeats_among([digest(*game) for game in games])


def test_a_game_that_an_earlier_release_stored_is_known_again():
    stored = sealed(repr((None, [blake2b(b"3\n").digest()] * 2)).encode(), (1, 0))
    assert stored in readings_of(digest("3\n", "go\n"))
    assert repeats_among([stored, digest("3\n", "go\n"), digest("4\n", "stop\n")]) == 1
