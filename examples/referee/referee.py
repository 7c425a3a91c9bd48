"""A referee for a game of coins: python3 referee.py BOT BOT SEED

There is a row of coins. Each turn a bot is sent the row, and takes the coin at its "left" or "right" end.
The richer bot wins. This prints each one's total, or -1 for a bot that gave any other answer.
"""

import random
import shlex
import subprocess
import sys


def play(bots, seed):
    luck = random.Random(seed)
    coins = [luck.randint(1, 99) for _ in range(21)]
    totals = [0, 0]
    for turn in range(len(coins)):
        seat = turn % 2
        try:
            print(len(coins), *coins, file=bots[seat].stdin, flush=True)
            answer = bots[seat].stdout.readline(100).strip()
        except OSError:
            answer = ""
        if answer not in ("left", "right"):
            print(f"seat {seat} answered {answer!r}", file=sys.stderr)
            totals[seat] = -1
            break
        totals[seat] += coins.pop(0 if answer == "left" else -1)
    return totals


pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "errors": "replace"}
bots = [subprocess.Popen(shlex.split(command), **pipes) for command in sys.argv[1:3]]
print(*play(bots, int(sys.argv[3])))
for bot in bots:
    bot.kill()
