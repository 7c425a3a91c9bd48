"""tester.py SEED COMMAND...: plays against a solver, and prints the number of its guesses on stderr."""

import random
import subprocess
import sys

LARGEST, MOST_GUESSES = 10**6, 100


def play(secret, solver):
    print(LARGEST, file=solver.stdin)
    for guesses in range(1, MOST_GUESSES + 1):
        guess = int(solver.stdout.readline())
        print(guess)
        print("=" if secret == guess else "<" if secret < guess else ">", file=solver.stdin)
        if guess == secret:
            return guesses
    raise ValueError("too many guesses")


secret = int(LARGEST ** random.Random(int(sys.argv[1])).random())
solver = subprocess.Popen(sys.argv[2:], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1)
try:
    score = play(secret, solver)
    if solver.wait():
        sys.exit("the solver exited with an error")
except (ValueError, BrokenPipeError) as error:
    solver.kill()
    print(error, file=sys.stderr)
    score = 0
print(f"[DATA] secret = {secret}\nScore = {score}", file=sys.stderr)
