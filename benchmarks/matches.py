"""Matches with 2 workers: against psyleague under one referee, and against a plain loop for Python bots.

    python benchmarks/matches.py [referee|python] [SCALE]

`referee` needs g++ and psyleague. Both tools play the same compiled referee and bots, and each is timed as a whole
command, start-up included. psyleague queues 2 x n_workers games every 0.1 s, so it is also tried with its queue
enlarged (n_workers = 32, --workers 2), which no default gives. The ceiling is xargs on the bare referee.

`python` is Connect Four between bots that do a fixed 2 ms of work for each move. The plain loop is two processes that
call them directly. Both rates are steady state. The same Python loop can run several percent faster in one process than
in the next, so there are many rounds, and the time outside the bots' own code is given too. Under a time budget,
each move is also charged, and the bots move to fresh memory after each pair of games. The bare relay is the least that
a process for each bot can cost: it pickles positions and moves through pipes on one core, and checks nothing.
"""

import multiprocessing
import os
import pickle
import runpy
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from time import perf_counter

import pyarrow.dataset
from measure import WORKERS, command, figure, folder, workload

ROUNDS = 3
PYTHON_ROUNDS = 27
GAME = (Path(__file__).parent.parent / "examples/connect_four/game.py").read_text()
# Ten moves each. The higher sum of answers wins.
REFEREE = r"""
#include <cstdio>
#include <cstdlib>
#include <unistd.h>
#include <sys/wait.h>

int main(int, char** arguments) {
    FILE *to[2], *from[2];
    for (int seat = 0; seat < 2; seat++) {
        int in[2], out[2];
        if (pipe2(in, 02000000) || pipe2(out, 02000000)) return 1;
        if (!fork()) {
            dup2(in[0], 0);
            dup2(out[1], 1);
            execl(arguments[1 + seat], arguments[1 + seat], nullptr);
            _exit(1);
        }
        close(in[0]);
        close(out[1]);
        to[seat] = fdopen(in[1], "w");
        from[seat] = fdopen(out[0], "r");
    }
    srand(arguments[3] ? atoi(arguments[3]) : getpid());
    int sums[2] = {0, 0};
    for (int turn = 0; turn < 20; turn++) {
        int answer;
        fprintf(to[turn % 2], "%d\n", rand() % 100);
        fflush(to[turn % 2]);
        if (fscanf(from[turn % 2], "%d", &answer) != 1) return 1;
        sums[turn % 2] += answer;
    }
    for (FILE* pipe : to) fclose(pipe);
    while (wait(nullptr) > 0) {}
    printf("{\"ranks\": [%d, %d], \"errors\": [0, 0], \"test_data\": {}, \"player_data\": [{}, {}]}\n",
           sums[0] < sums[1], sums[1] < sums[0]);
}
"""
BOT = r"""
#include <cstdio>

int main() {
    for (int number; scanf("%d", &number) == 1; fflush(stdout)) printf("%d\n", number);
}
"""
BOTS = """
def act(state, ctx):
    run(0)
    legal = ctx.actions()
    return legal[hash(state) % len(legal)]
"""


def sweep(pairs: int, problem: str, bot: str) -> str:
    return f'baseline = "a"\nseeds = {pairs}\n[problem]\n{problem}\n[policies.a]\n{bot}\n[policies.b]\n{bot}\n'


def timed(words: list[str], home: Path) -> float:
    began = perf_counter()
    subprocess.run(words, cwd=home, check=True, capture_output=True)
    return perf_counter() - began


def psyleague(home: Path, games: int, queue_workers: int) -> float:
    for file in home.glob("psyleague.*"):
        file.unlink()
    program = str(Path(sys.executable).with_name("psyleague"))
    timed([program, "config"], home)
    settings = {
        "n_workers": str(queue_workers),
        "cmd_bot_setup": '"cp bot %DIR%/%NAME%"',
        "cmd_play_game": '"./referee %DIR%/%P1% %DIR%/%P2%"',
    }
    lines = (home / "psyleague.cfg").read_text().splitlines()
    kept = [line for line in lines if line.partition(" ")[0] not in settings]
    (home / "psyleague.cfg").write_text("\n".join([*kept, *(f"{key} = {value}" for key, value in settings.items())]))
    for name in "ab":
        timed([program, "bot", "add", name], home)
    seconds = timed([program, "run", "--silent", "--games", str(games), "--workers", str(WORKERS)], home)
    return len((home / "psyleague.games").read_text().splitlines()) / seconds


def bare_referee(home: Path, games: int) -> float:
    line = f"seq {games} | xargs -P{WORKERS} -n1 ./referee ./bot ./bot"
    return games / timed(["sh", "-c", line], home)


def finished_rows(home: Path) -> pyarrow.Table:
    rows = pyarrow.dataset.dataset(home / "run/rollouts", format="arrow").to_table(
        ["status", "started_at", "steps", "cpu_ms"]
    )
    assert set(rows["status"].to_pylist()) == {"ok"}
    shutil.rmtree(home / "run")
    return rows


def under_a_referee(scale: float) -> None:
    pairs = max(1, int(600 * scale))
    text = sweep(pairs, 'referee = "./referee {p1} {p2} {seed}"', 'command = "./bot"')
    with folder({"referee.cpp": REFEREE, "bot.cpp": BOT, "sweep.toml": text}) as home:
        for name in ("referee", "bot"):
            timed(["g++", "-O2", "-o", name, f"{name}.cpp"], home)
        ours, theirs, queued, bare = [], [], [], []
        for _ in range(ROUNDS):
            seconds = timed(command("--no-ray"), home)
            ours.append(len(finished_rows(home)) / 2 / seconds)
            theirs.append(psyleague(home, max(2, pairs // 3), WORKERS))
            queued.append(psyleague(home, 2 * pairs, 32))
            bare.append(bare_referee(home, 2 * pairs))
    print(f"games a second: pairsweep {figure(ours)}, psyleague {figure(theirs)}, with a long queue {figure(queued)}")
    print(f"  the bare referee under xargs: {figure(bare)}")
    for name, rates in (("psyleague", theirs), ("psyleague with a long queue", queued), ("xargs", bare)):
        print(f"  times {name}: {figure([a / b for a, b in zip(ours, rates, strict=True)], '.2f')}")


class _Context:
    def actions(self) -> list[int]:
        return self.legal


def _bot(home: Path) -> Callable:
    act = runpy.run_path(str(home / "bots.py"))["act"]
    ctx = _Context()

    def choose(state: tuple, legal: list[int]) -> int:
        ctx.legal = legal
        return act(state, ctx)

    return choose


def _in_own_process(bot: Callable) -> Callable:
    questions, ask = os.pipe()
    answers, answer = os.pipe()

    def serve() -> None:
        os.close(ask)
        while question := os.read(questions, 4096):
            os.write(answer, pickle.dumps(bot(*pickle.loads(question))))

    def choose(*situation: object) -> int:
        os.write(ask, pickle.dumps(situation))
        return pickle.loads(os.read(answers, 4096))

    if not os.fork():
        serve()
        os._exit(0)
    return choose


def _play(home: Path, moves: int, bots: list[Callable]) -> float:
    """Moves a second."""
    game = runpy.run_path(str(home / "game.py"))["ConnectFour"]()
    done = True
    began = perf_counter()
    for move in range(moves):
        if done:
            state = game.initial(None)
        state, _, done = game.step(state, bots[move % 2](state, game.actions(state)), None)
    return moves / (perf_counter() - began)


def plain_loop(home: Path, moves: int, worker: int) -> float:
    return _play(home, moves, [_bot(home)] * 2)


def bare_relay(home: Path, moves: int, worker: int) -> float:
    os.sched_setaffinity(0, [sorted(os.sched_getaffinity(0))[worker]])
    return _play(home, moves, [_in_own_process(_bot(home)) for _ in range(2)])


def on_all_workers(loop: Callable, home: Path, moves: int) -> float:
    with multiprocessing.get_context("spawn").Pool(WORKERS) as pool:
        return sum(pool.starmap(loop, [(home, moves // WORKERS, worker) for worker in range(WORKERS)], chunksize=1))


def python_bots(scale: float, budget: str | None = None) -> None:
    bot = 'agent = "bots.py:act"' + (f'\nbudget = "{budget}"' if budget else "")
    text = sweep(max(8, int(100 * scale)), 'game = "game.py:ConnectFour"\nopening_moves = 2', bot)
    with folder({"game.py": GAME, "bots.py": workload(0.002) + BOTS, "sweep.toml": text}) as home:
        ours, plain, relayed, outside = [], [], [], []
        for _ in range(ROUNDS if budget else PYTHON_ROUNDS):
            timed(command("--no-ray"), home)
            rows = finished_rows(home).sort_by("started_at")
            # The first quarter is while workers join, and the last tenth while they finish.
            started = rows["started_at"].to_numpy()
            first, last = len(rows) // 8 * 2, len(rows) * 9 // 20 * 2
            moves = int(rows["steps"].to_numpy()[first:last].sum())
            ours.append(moves / (started[last] - started[first]))
            outside.append(WORKERS * 1e6 / ours[-1] - 1e3 * rows["cpu_ms"].to_numpy()[first:last].sum() / moves)
            plain.append(on_all_workers(plain_loop, home, moves))
            relayed.append(on_all_workers(bare_relay, home, moves))
    print(f"moves a second, with {budget or 'no budget'}: pairsweep {figure(ours)}, plain loop {figure(plain)}")
    for name, rates in (("pairsweep", ours), ("the bare relay", relayed)):
        extra = [b / a - 1 for a, b in zip(rates, plain, strict=True)]
        print(f"  time of {name} over the plain loop: {figure(extra, '.1%')}")
    print(f"  microseconds a move outside the bots' own code: {figure(outside)}")


if __name__ == "__main__":
    chosen = [word for word in sys.argv[1:] if word in ("referee", "python")] or ["referee", "python"]
    size = float(next((word for word in sys.argv[1:] if word not in chosen), 1))
    if "referee" in chosen:
        under_a_referee(size)
    if "python" in chosen:
        python_bots(size)
        python_bots(size, budget="20ms/step")
