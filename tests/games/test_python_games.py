import signal
import subprocess
import sys

import pytest
from games.tables import NIM, commit, games, played, rows_of, sweep
from project import send_signal, wait_for

BOTS = """
import ctypes, os, threading, time

def perfect(state):
    return state[0] % 4 or 1

def one(state):
    return 1

def hangs(state):
    while state[1] == 0:
        pass
    return 1

def segfaults(state):
    return ctypes.string_at(0) if state[1] == 0 else 1

def raises(state):
    return 1 / state[1] and 1

def cheats(state):
    return 1 if state[1] else 7

def exits(state):
    return 1 if state[1] else os._exit(0)

def floods(state):
    while state[1] == 0:
        print("x" * 100_000)
    return 1

def overspends(state):
    until = time.process_time() + (0 if state[1] else 0.1)
    while time.process_time() < until:
        pass
    return 1
"""


def play(project, *args, files=None, **keys):
    project.write({"game.py": NIM, "bots.py": BOTS, "sweep.toml": sweep(*args, **keys), **(files or {})})
    return project.run()


def test_a_seed_is_two_games_with_the_seats_swapped_and_the_same_luck(project):
    report = play(project, {"a": "random", "b": "random", "perfect": "bots.py:perfect"}, seeds=12)
    twins = games(project)[:24]
    for there, back in zip(twins[::2], twins[1::2], strict=True):
        assert [row["policy"] for row in there + back] == ["b", "a", "a", "b"]
        assert [row["seat"] for row in there + back] == [0, 1, 0, 1]
        assert len({(row["seed"], row["game"]) for row in there + back}) == 1
        assert there[0]["score"] == back[0]["score"] == 1 - there[1]["score"]
    assert len({game[0]["game"] for game in twins}) == 12
    assert all(own["score"] == (own["points"] > 0) for own, _ in rows_of(project, "perfect"))
    assert {one["candidate"]: one["match"]["wins"] > 18 for one in report["comparisons"]} == {
        "b": False,
        "perfect": True,
    }


@pytest.mark.guard
def test_a_bot_that_fails_forfeits_that_game_alone_and_its_opponent_is_never_blamed(project):
    reasons = {
        "hangs": ("timeout", "deadline"),
        "floods": ("timeout", "deadline"),
        "segfaults": ("crash", "SIGSEGV"),
        "exits": ("crash", "status 0"),
        "raises": ("error", "ZeroDivisionError"),
        "cheats": ("invalid", "illegal action 7 at move 0"),
        "overspends": ("timeout", "one decision took"),
    }
    bots = {"one": "bots.py:one"} | {name: f"bots.py:{name}" for name in reasons}
    bots["overspends"] = "bots.py:overspends", 'budget = "10ms/step"'
    play(project, bots, seeds=2, top='deadline = "1s"')
    assert {own["status"] for own, _ in rows_of(project, "one")} == {"ok"}
    for name, (status, reason) in reasons.items():
        for own, other in rows_of(project, name):
            if own["seat"] == 0:
                assert (own["status"], own["score"], other["score"]) == (status, None, 1), own
                assert reason in own["fail_reason"]
            else:
                assert own["status"] == "ok" and own["steps"] > 3, own
    assert not project.processes()


SCRIPTED = """
import ctypes

class Script:
    '''Two moves each. The opening names what a bot is to do, and the first seat wins.'''

    def initial(self, chance):
        return 0, "plays"

    def opening(self, line, chance):
        return 0, line

    def turn(self, state):
        return state[0] % 2

    def actions(self, state):
        return [0]

    def step(self, state, action, chance):
        if state[1] == "breaks":
            ctypes.string_at(0)
        return (state[0] + 1, state[1]), (1, 0), state[0] == 3

def obeys(state):
    if state[0] >= 2 and state[1] == "crash":
        ctypes.string_at(0)
    while state[1] == "timeout":
        pass
    return {"error": lambda: 1 / 0, "invalid": lambda: 7}.get(state[1], int)()
"""


def write_script(project, book):
    problem = 'game = "game.py:Script"\nopenings = "book.txt"'
    text = sweep({"calm": "random", "obeys": "game.py:obeys"}, problem, seeds=len(book), top='deadline = "0.5s"')
    project.write({"game.py": SCRIPTED, "book.txt": "\n".join(book), "sweep.toml": text})


@pytest.mark.guard
def test_a_forfeit_in_a_series_of_games_is_that_games_alone(project):
    book = ["ok"] * 60
    book[20], book[21], book[30], book[40], book[59] = "crash", "error", "invalid", "timeout", "crash"
    write_script(project, book)
    project.run("-j", 1)
    rows = rows_of(project, "obeys")
    assert [own["status"] for own, _ in rows] == [status for status in book for _ in range(2)]
    for own, other in rows:
        assert other["score"] == (own["status"] != "ok" or other["seat"] == 0)


def test_a_games_crash_in_a_series_names_its_own_seed(project):
    write_script(project, ["ok"] * 50 + ["breaks"])
    assert "on seed 50," in project.cli("run", "--no-ray", "--out", "run", "-j", 1, status=1).stderr


@pytest.mark.parametrize(
    "change, said",
    [
        (("pile, seat = state", "pile, seat = state; 1 / seat"), "ZeroDivisionError"),
        (("pile, seat = state", "import ctypes; ctypes.string_at(0)"), "SIGSEGV"),
        (("(-1, 1) if seat else (1, -1)", "1"), "Give one for each of the two seats"),
        (("1 - seat), 0, False", "2), 0, False"), "Matches are for two players"),
    ],
)
def test_a_fault_of_the_game_stops_the_run_and_is_no_row(project, change, said):
    project.write({"game.py": NIM.replace(*change), "sweep.toml": sweep({"a": "random", "b": "random"})})
    process = project.spawn("run", "--no-ray", "--out", "run", "-j", 1)
    _, stderr = process.communicate()
    assert process.returncode and said in stderr and "game.py:Nim" in stderr, stderr
    assert not project.rows()


@pytest.mark.slow
def test_each_bot_has_its_own_process_clock_and_budget_and_rests_on_the_others_time(project):
    bots = """
    import os, threading, time

    class Ponders:
        def __init__(self):
            self.left_at = None
            if threading.active_count() == 1:
                threading.Thread(target=self.spin, daemon=True).start()

        def spin(self):
            while True:
                pass

        def act(self, state):
            assert self.left_at is None or time.process_time() - self.left_at < 0.04
            self.left_at = time.process_time()
            os.environ["SECRET_PLAN"] = "1"
            return min(3, state[0])

    def slow(state):
        assert "SECRET_PLAN" not in os.environ
        until = time.process_time() + 0.08
        while time.process_time() < until:
            pass
        return min(3, state[0])
    """
    table = {"slow": "own.py:slow", "ponders": "own.py:Ponders"}
    table |= {name: ("uct", f'budget = "{count}sims/step"') for name, count in (("few", 5), ("many", 50))}
    play(project, table, files={"own.py": bots}, seeds=1)
    for own, other in rows_of(project, "slow"):
        assert own["status"] == other["status"] == "ok", (own, other)
        assert own["cpu_ms"] >= 80 * own["steps"] > 2 * other["cpu_ms"]
    for name, count in (("few", 5), ("many", 50)):
        assert all(own["simulations"] == count * own["steps"] for own, _ in rows_of(project, name))


def test_hidden_information_and_simultaneous_moves(project):
    game = """
    class Guess:
        def initial(self, chance):
            return tuple(chance("cards").integers(3, size=2).tolist())

        def turn(self, cards):
            return 0, 1

        def actions(self, cards, seat):
            return [(seat, card) for card in range(3)]

        def observe(self, cards, seat):
            return cards[seat]

        def step(self, cards, said, chance):
            return cards, [said[seat] == (seat, cards[seat]) for seat in (0, 1)], True
    """
    bots = """
    def honest(card, ctx):
        return ctx.seat, card

    def liar(card, ctx):
        return ctx.seat, (card + 1) % 3
    """
    files = {"game.py": game, "bots.py": bots}
    report = play(project, {"liar": "bots.py:liar", "honest": "bots.py:honest"}, 'game = "game.py:Guess"', files=files)
    assert report["comparisons"][0]["match"]["pentanomial"] == [0, 0, 0, 0, 3]


def test_openings_vary_a_deterministic_game_and_repeats_share_a_digest(project):
    fixed = NIM.replace('int(chance("pile").integers(9, 30))', "21")
    bots = {"one": "bots.py:one", "perfect": "bots.py:perfect"}
    problems = """
    [problems.plain]
    game = "game.py:Nim"
    [problems.random]
    game = "game.py:Nim"
    opening_moves = 4
    [problems.book]
    game = "game.py:Nim"
    openings = "book.txt"
    """
    text = sweep(bots, "", seeds=12).replace("[problem]", problems)
    play(
        project, bots, files={"game.py": fixed, "sweep.toml": text, "book.txt": "\ufeff# mine\r\n1 1\r\n\r\n3\r\n2 3 1"}
    )
    distinct = {
        name: len({own["game"] for own, _ in rows_of(project, "one") if own["problem"] == name and not own["seat"]})
        for name in ("plain", "random", "book")
    }
    assert distinct["plain"] == 1 and distinct["book"] == 3 and distinct["random"] > 3
    project.write({"book.txt": "1 1\n2 9\n"})
    refusal = project.cli("run", "--no-ray", "--out", "bad", status=2).stderr
    assert '"9" in the opening "2 9" is not one of the legal moves' in refusal
    assert not (project.path / "bad").exists()


@pytest.mark.slow
def test_two_revisions_of_one_module_meet_and_share_todays_game(project):
    game = NIM.replace("return int(chance", "return State(int(chance").replace("30)), 0", "30)), 0)")
    game = "import collections\nState = collections.namedtuple('State', 'pile seat')\n" + game
    bot = "import game, style\n\ndef act(state):\n    return min(style.take(state), state[0])\n"
    project.write({"game.py": "", "bot.py": bot, "style.py": "take = lambda state: 1"})
    commit(project)
    files = {"game.py": game, "style.py": "take = lambda state: state[0] % 4 or 1"}
    report = play(project, {"old": ("bot.py:act", 'rev = "HEAD"'), "new": "bot.py:act"}, files=files)
    assert report["comparisons"][0]["match"]["wins"] == 6
    assert {row["status"] for row in project.rows()} == {"ok"}


def test_reuse_never_copies_a_game_against_another_opponent(project):
    project.write({"game.py": NIM, "a.py": "act = lambda state: 1", "b.py": "act = lambda state: min(2, state[0])"})
    project.write({"sweep.toml": sweep({"a": "a.py:act", "b": "b.py:act"})})
    project.run(out="runs/first")
    assert set(project.run("--reuse", out="runs/same")["reused"]) == {"a", "b"}
    project.write({"b.py": "act = lambda state: state[0] % 4 or 1"})
    report = project.run("--reuse", out="runs/changed")
    assert not report["reused"] and report["comparisons"][0]["match"]["wins"] == 6


@pytest.mark.slow
def test_a_killed_match_resumes_to_the_games_of_an_unbroken_one(project):
    bot = """
    import os, time

    def act(state, ctx):
        time.sleep(0.003 * os.path.exists("slow"))
        return ctx.rng.choice(ctx.actions())
    """
    project.write(
        {"game.py": NIM, "bot.py": bot, "slow": "", "sweep.toml": sweep({"a": "random", "b": "bot.py:act"}, seeds=150)}
    )
    process = project.spawn("run", "--no-ray", "--out", "run", "-j", 1)
    wait_for(project.rows)
    send_signal(project.processes(), signal.SIGKILL)
    process.communicate()
    assert len(project.rows()) < 600 and len(project.rows()) % 4 == 0
    (project.path / "slow").unlink()
    project.cli("resume", "run", "--no-ray")
    project.run(out="whole")
    assert played(project, "run") == played(project, "whole") and len(project.rows()) == 600


def test_init_check_and_replay(project):
    project.cli("init", "--template", "game")
    text = (project.path / "sweep.toml").read_text().replace("seeds = 100", "seeds = 3")
    project.write({"sweep.toml": text})
    assert [finding["level"] for finding in project.json("check")["findings"]] == ["ok", "ok"]
    project.run()
    shown = project.cli("replay", "run", "--policy", "search", "--seed", 1).stdout
    assert shown.count("This reproduces the stored game.") == shown.count("opening: ") == 2
    assert "Replaying blocker (seat 0) against search (seat 1)" in shown and "    0  search" in shown
    project.write({"bots.py": "blocker = lambda state: state.index('.')"})
    project.write({"sweep.toml": text.replace("opening_moves = 2", "").replace('"uct"', '"bots.py:blocker"')})
    assert "3 seeds gave 1 different pair of games" in project.cli("check").stdout


@pytest.mark.slow
def test_check_finds_a_game_that_changes_its_state_or_draws_its_own_luck(project):
    mutating = NIM.replace("return int(chance", "return [int(chance").replace("30)), 0", "30)), 0]")
    mutating = mutating.replace("pile, seat = state", "pile, seat = state; state += (1,)")
    unseeded = "import os\n" + NIM.replace('int(chance("pile").integers(9, 30))', "9 + os.urandom(1)[0]")
    text = sweep({"a": "random", "b": "random"}, "").replace(
        "[problem]", '[problems.a]\ngame = "a.py:Nim"\n[problems.b]\ngame = "b.py:Nim"'
    )
    project.write({"a.py": mutating, "b.py": unseeded, "sweep.toml": text})
    said = project.cli("check", status=1).stdout
    assert "step changed the state that it was given" in said and "the same moves gave another game" in said


@pytest.mark.slow
def test_slow_loading_is_warmed_up_and_a_move_is_not_awaited_for_ever(project):
    bots = """
    import functools, time

    @functools.cache
    def compile():
        until = time.process_time() + 0.3
        while time.process_time() < until:
            pass

    def lazy(state):
        compile()
        return 1

    def stuck(state):
        time.sleep(1000 * (state == (2, 0)))
        return 1
    """
    files = {"own.py": bots, "game.py": NIM.replace('int(chance("pile").integers(9, 30))', "6")}
    table = {"lazy": "own.py:lazy", "stuck": "own.py:stuck"} | {f"cheat{n}": "bots.py:cheats" for n in range(4)}
    play(project, table, files=files, seeds=1, top='budgets = "20ms/step"')
    assert [own["status"] for own, _ in rows_of(project, "lazy")] == ["ok"] * 10
    assert [own["fail_reason"] for own, _ in rows_of(project, "stuck")] == ["had not moved after 2.04 s", None]


@pytest.mark.slow
def test_a_script_plays_its_own_classes(project):
    script = """
    import dataclasses, pairsweep

    @dataclasses.dataclass(frozen=True)
    class Said:
        numbers: tuple = ()

    class Higher:
        def initial(self, chance): return Said()
        def turn(self, state): return len(state.numbers)
        def actions(self, state): return range(9)
        def step(self, state, number, chance):
            state = Said((*state.numbers, number))
            return (state, state.numbers, True) if len(state.numbers) == 2 else (state, 0, False)

    def high(state):
        return 8 if isinstance(state, Said) else 0

    if __name__ == "__main__":
        bots = {"low": {"agent": lambda state: 1}, "high": {"agent": high}}
        keys = {"baseline": "low", "seeds": 2, "problem": {"game": Higher}, "policies": bots}
        pairsweep.run(keys, out="run", ray=False)
    """
    project.write({"script.py": script})
    subprocess.run([sys.executable, "script.py"], cwd=project.path, env=project.env, check=True)
    assert [own["score"] for own, _ in rows_of(project, "high")] == [1] * 4
