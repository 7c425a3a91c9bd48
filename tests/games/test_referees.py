import shutil
import sys
from collections import Counter

import pytest
from games.tables import commit, games, rows_of, sweep

from pairsweep.workers.players.matches.results import read_result

PYTHON = f"{sys.executable} -S"
# It greets both bots, has no clock, and raises at any answer but a number. The higher sum wins.
REFEREE = """
import json, subprocess, sys

style, seed = sys.argv[1], int(sys.argv[4])
pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
totals = [0, 0]
if style == "batch":
    for turn in range(4):
        asked = subprocess.run([sys.argv[2 + turn % 2], "2"], input=f"hello\\n{turn % 2}\\n", stdout=-1, text=True)
        totals[turn % 2] += int(asked.stdout)
    sys.exit(print(*totals))
bots = [subprocess.Popen(command, shell=True, **pipes) for command in sys.argv[2:4]]
for bot in bots:
    print("hello", file=bot.stdin, flush=True)
for turn in range(4):
    bot = bots[turn % 2]
    print(turn % 2, file=bot.stdin, flush=True)
    answer = bot.stdout.readline()
    if style == "codingame" and not answer.strip().isdigit():
        print("not a number", file=sys.stderr)
        totals[turn % 2] = -1
        break
    totals[turn % 2] += int(answer)
if style == "sleepy":
    __import__("time").sleep(1000)
if style == "broken":
    for bot in bots:
        bot.stdin.close()
        bot.wait()
    raise RuntimeError("the referee's own bug")
if style == "codingame":
    print("a log line", *totals, f"seed={seed}", sep="\\n")
else:
    print(json.dumps({"ranks": [int(total < max(totals)) for total in totals], "errors": [0, 0]}, indent=1))
"""
# In seat 0 it does what its argument says. Like many bots, it ends with an error when its input does.
BOT = """#!/bin/sh
read greeting
while read seat; do
    [ "$seat" = 0 ] && case $1 in
        hangs) sleep 1000;;
        mute) continue;;
        segfaults) kill -SEGV $$;;
        quits) exit 0;;
        floods) exec cat /dev/zero;;
        babbles) echo nonsense; continue;;
        noisy) head -c 3000000 /dev/zero >&2;;
    esac
    echo $((${take:-1} * ${2:-1}))
done
exit 1
"""


def write(project, bots, style="json", **keys):
    line = f"referee = '{PYTHON} referee.py {style} {{p1}} {{p2}} {{seed}}'"
    project.write({"referee.py": REFEREE, "bot": BOT, "sweep.toml": sweep(bots, line, kind="command", **keys)})
    (project.path / "bot").chmod(0o755)


@pytest.mark.parametrize("style", ["json", "codingame", "batch"])
def test_a_referee_decides_and_equal_games_share_a_digest(project, style):
    write(project, {"one": "./bot calm", "two": ("./bot calm", "params = { take = 2 }")}, style, seeds=2)
    project.run()
    assert [(own["score"], other["score"], own["steps"]) for own, other in rows_of(project, "two")] == [(1, 0, 2)] * 4
    digests = [game[0]["game"] for game in games(project)]
    assert digests[:2] == digests[2:] and digests[0] != digests[1]
    assert style != "batch" or rows_of(project, "two")[0][0]["points"] == 8


@pytest.mark.guard
def test_a_bot_that_hangs_segfaults_or_floods_loses_that_game_alone(project):
    reasons = {
        "hangs": ("timeout", "deadline"),
        "mute": ("timeout", "deadline"),
        "segfaults": ("crash", "SIGSEGV"),
        "quits": ("error", "ended while the referee was still talking"),
        "noisy": ("ok", None),
    }
    bots = {name: f"./bot {name}" for name in ("calm", "floods", *reasons)}
    write(project, bots, seeds=1, top='deadline = "3s"')
    project.run("-j", 4)
    assert {own["status"] for own, _ in rows_of(project, "calm")} == {"ok"}
    for name, (status, reason) in reasons.items():
        (first, opponent), (second, _) = rows_of(project, name)
        assert first["status"] == status and second["score"] == 0.5, (first, second)
        assert not reason or (reason in first["fail_reason"] and opponent["score"] == 1)
    # On a busy machine the deadline comes before the limit on output.
    assert [own["fail_reason"] for own, _ in rows_of(project, "floods")] in (
        ["wrote over 64 MiB in one game", None],
        ["passed the deadline of 3 s", None],
    )
    assert not project.processes()


def test_a_referees_mark_is_a_forfeit_and_replay_shows_the_dialogue(project):
    write(project, {"calm": "./bot calm", "babbles": "./bot babbles"}, "codingame", seeds=1)
    project.run()
    own, other = rows_of(project, "babbles")[0]
    assert (own["status"], own["fail_reason"]) == ("invalid", "the referee marked it as failed: not a number")
    assert other["score"] == 1
    shown = project.cli("replay", "run", "--policy", "babbles", "--seed", 0, "--seat", 0).stdout
    assert "babbles > nonsense" in shown and "babbles forfeited" in shown and "reproduces the stored game" in shown


@pytest.mark.parametrize("moves", [1, *(pytest.param(moves, marks=pytest.mark.slow) for moves in (0, 4))])
def test_a_referees_own_fault_stops_the_run_though_its_bots_end_badly(project, moves):
    write(project, {"a": "./bot calm", "b": "./bot calm"}, "broken")
    project.write({"referee.py": REFEREE.replace("range(4)", f"range({moves})")})
    process = project.spawn("run", "--no-ray", "--out", "run")
    _, stderr = process.communicate()
    assert process.returncode and "the referee's own bug" in stderr and "not counted against" in stderr
    assert not project.rows()


@pytest.mark.slow
@pytest.mark.parametrize("style", ["json", "codingame"])
def test_blame_does_not_depend_on_which_process_is_heard_first(project, style):
    write(project, {name: f"./bot {name}" for name in ("calm", "segfaults", "quits")}, style, seeds=30)
    project.run("-j", 6)
    failures = Counter((row["policy"], row["status"]) for row in project.rows() if row["status"] != "ok")
    assert failures == {("segfaults", "crash"): 30, ("quits", "error"): 30}


@pytest.mark.slow
def test_a_referee_that_hangs_by_itself_blames_no_bot_that_it_has_told_something(project):
    write(project, {"a": "./bot calm", "b": "./bot calm"}, "sleepy", seeds=1, top='deadline = "2s"')
    project.write({"referee.py": REFEREE.replace("range(4)", "range(0)")})
    assert "hung, while no bot kept it waiting" in project.cli("run", "--no-ray", "--out", "run", status=1).stderr
    assert not project.rows() and not project.processes()


@pytest.mark.slow
@pytest.mark.parametrize("fault, status", [("hangs", "timeout"), ("segfaults", "crash")])
def test_bots_that_are_started_for_each_move_are_told_apart(project, fault, status):
    write(project, {"calm": "./bot calm", "bad": f"./bot {fault}"}, "batch", seeds=1, top='deadline = "3s"')
    project.run()
    assert [(own["status"], other["status"]) for own, other in rows_of(project, "bad")] == [
        (status, "ok"),
        ("ok", "ok"),
    ]


def test_a_zero_sum_loss_is_no_forfeit_so_one_game_played_often_gets_no_verdict(project):
    referee = "a=$(echo | $1); b=$(echo | $2); echo $((a - b)) $((b - a))"
    problem = 'referee = "sh referee.sh {p1} {p2} {seed}"'
    bots = {"old": "echo 1", "new": "echo 2"}
    project.write({"referee.sh": referee, "sweep.toml": sweep(bots, problem, seeds=12, kind="command")})
    [result] = project.run()["comparisons"]
    assert (result["verdict"], result["match"]["baseline_forfeits"]) == ("inconclusive", 0)


def test_an_opening_and_a_revision_reach_the_referee(project):
    referee = "#!/bin/sh\necho $(($(echo | $1) * $3)) $(($(echo | $2) * $3))"
    project.write({"referee": referee, "bot.sh": "echo 1", "book.txt": "10\n100\n"})
    (project.path / "referee").chmod(0o755)
    commit(project)
    bots = {"old": ("sh bot.sh", 'rev = "HEAD"'), "new": "sh bot.sh"}
    problem = 'referee = "./referee {p1} {p2} {opening}"\nopenings = "book.txt"'
    project.write({"bot.sh": "echo 2", "sweep.toml": sweep(bots, problem, seeds=2, kind="command")})
    project.run()
    points = [(own["points"], other["points"]) for own, other in rows_of(project, "new")]
    assert points == [(20, 10), (20, 10), (200, 100), (200, 100)]


@pytest.mark.slow
def test_the_example(project):
    if not shutil.which("g++"):
        pytest.skip("needs g++")
    project.copy_example("referee")
    assert project.run()["comparisons"][0]["verdict"] == "better"


@pytest.mark.slow
def test_a_bot_that_ponders_is_paused_and_one_that_overspends_forfeits(project):
    bot = """
    import sys, threading, time

    def spin(seconds):
        until = time.thread_time() + seconds
        while time.thread_time() < until:
            pass

    input()
    for line in sys.stdin:
        if sys.argv[1] == "slow":
            spin(0.3)
        print(1, flush=True)
        if sys.argv[1] == "ponders":
            threading.Thread(target=spin, args=(100,), daemon=True).start()
    """
    bots = {"slow": f"{PYTHON} bot.py slow", "ponders": f"{PYTHON} bot.py ponders"}
    write(project, bots | {"hasty": (f"{PYTHON} bot.py slow", 'budget = "50ms/step"')}, seeds=1)
    project.write({"bot.py": bot})
    project.run()
    for own, other in rows_of(project, "ponders"):
        assert own["status"] == other["status"] == "ok" and own["cpu_ms"] < other["cpu_ms"] / 2, (own, other)
    assert all("overspent" in own["fail_reason"] and other["score"] == 1 for own, other in rows_of(project, "hasty"))


@pytest.mark.parametrize(
    "text, points, marked",
    [
        ("3 5\n", (3, 5), (False, False)),
        ("turn 1\r\n12\r\n-1\r\nseed=4\r\n", (12, -1), (False, True)),
        ("7\n1.5E2, 2\n", (150, 2), (False, False)),
        ("1 -1", (1, -1), (False, False)),
        ("-3 5", (-3, 5), (False, False)),
        ("-3 -5", (-3, -5), (False, False)),
        ('1 2\n{"ranks": [1, 0], "errors": [1, 0], "test_data": {}}\n', (-1, 0), (True, False)),
    ],
)
def test_results_are_read(text, points, marked):
    assert read_result(text, None) == (points, marked)


@pytest.mark.parametrize("text", ["", "won", "1", "1 2 3", "1\n2\n3", '{"ranks": [0, 1, 2]}', '{"ranks": ["a", 1]}'])
def test_anything_but_two_numbers_is_no_result(text):
    with pytest.raises(ValueError, match="printed"):
        read_result(text, None)


@pytest.mark.parametrize("channel", ["pipe", "socket"])
def test_a_referee_that_kills_a_slow_bot_finds_its_output_closed(project, channel):
    referee = """
    import os, socket, subprocess, sys

    def pair():
        return os.pipe() if sys.argv[1] == "pipe" else [end.detach() for end in socket.socketpair()]

    def answer_of(command):
        (stdin, ask), (hear, stdout) = pair(), pair()
        bot = subprocess.Popen([command, "3"], stdin=stdin, stdout=stdout)
        os.close(stdin), os.close(stdout)
        os.write(ask, b"hello\\n1\\n")
        answer = int(os.read(hear, 9))
        os.write(ask, b"0\\n")
        if answer != 6 or command != sys.argv[2]:
            return answer
        bot.kill()
        return -1 if os.read(hear, 9) == b"" else 99

    print(answer_of(sys.argv[2]), answer_of(sys.argv[3]))
    """
    line = f"referee = '{PYTHON} referee.py {channel} {{p1}} {{p2}}'"
    bots = {"calm": "./bot calm", "hangs": ("./bot hangs", "params = { take = 2 }")}
    write(project, bots)
    project.write({"referee.py": referee, "sweep.toml": sweep(bots, line, kind="command", seeds=1)})
    project.run()
    own, other = rows_of(project, "hangs")[0]
    assert own["status"] in ("timeout", "invalid") and (own["points"], other["points"]) == (-1, 3)
    assert not project.processes()
