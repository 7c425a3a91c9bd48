"""What the tests of matches share."""

import subprocess
from collections import defaultdict

# Each seat takes 1 to 3 stones from a pile whose size is drawn, and the last stone wins.
NIM = """
class Nim:
    def initial(self, chance):
        return int(chance("pile").integers(9, 30)), 0

    def turn(self, state):
        return state[1]

    def actions(self, state):
        return range(1, min(3, state[0]) + 1)

    def step(self, state, take, chance):
        pile, seat = state
        if pile == take:
            return (0, 1 - seat), (-1, 1) if seat else (1, -1), True
        return (pile - take, 1 - seat), 0, False
"""


def sweep(bots, problem='game = "game.py:Nim"', seeds=3, top="", kind="agent"):
    """`bots` gives each one's target, or its target and more lines. The first is the baseline."""
    text = f'baseline = "{next(iter(bots))}"\nseeds = {seeds}\n{top}\n[problem]\n{problem}\n'
    for name, bot in bots.items():
        target, *more = [bot] if isinstance(bot, str) else bot
        text += "\n".join([f"[policies.{name}]", f"{kind} = '{target}'", *more, ""])
    return text


def games(project, run="run"):
    """Each game's two rows, in seat order, with their labels and metrics as keys."""
    found = defaultdict(list)
    for row in sorted(project.rows(run), key=lambda row: (row["lane"] // 4, row["seed"], row["lane"])):
        found[row["lane"] // 2, row["seed"]].append(row | dict(row["labels"]) | dict(row["metrics"]))
    return list(found.values())


def rows_of(project, name, run="run"):
    """A bot's rows, each with the row across the board."""
    return [
        (game[seat], game[1 - seat]) for game in games(project, run) for seat in (0, 1) if game[seat]["policy"] == name
    ]


def commit(project):
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
    for words in (["init", "-q"], ["add", "."], [*author, "commit", "-qm", "First"]):
        subprocess.run(["git", *words], cwd=project.path, check=True)


def played(project, run):
    return [(row["policy"], row["score"], row["game"]) for game in games(project, run) for row in game]
