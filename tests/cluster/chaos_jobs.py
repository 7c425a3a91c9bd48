"""The kinds of work that chaos is dealt to. Each is slow until the file `hurry` exists, and reads a shipped file."""

from dataclasses import dataclass

from games.tables import NIM

POLICIES = """
    import os, random, time

    def work(seconds):
        time.sleep(0 if os.path.exists({hurry!r}) else seconds)
        with open("weights.bin") as weights:
            return float(weights.read())

    def play(seed, bonus):
        return random.random() + seed % 5 + bonus * work(0.05)

    def play_batch(seeds, bonus):
        return random.random() + seeds % 5 + bonus * work(0.05 * len(seeds))

    def climb(seed, step):
        return random.random() + seed % 5 - (step - work(0.05)) ** 2

    def bot(state, ctx, care):
        work(0.005)
        wins = state[0] % 4
        return wins if wins and random.random() < care else random.choice(list(ctx.actions()))
"""


@dataclass(frozen=True)
class Job:
    sweep: str
    """The sweep file, below its baseline, seeds and deadline."""
    command: str = "run"

    def files(self, hurry, seeds):
        head = f'baseline = "old"\nseeds = {seeds}\ndeadline = "4s"\n'
        return {
            "policies.py": POLICIES.format(hurry=str(hurry)),
            "game.py": NIM,
            "sweep.toml": head + self.sweep,
            "weights.bin": "0.25",
        }

    def words(self, seeds):
        size = ["--rollouts", seeds // 2] if self.command == "tune" else []
        return [self.command, "sweep.toml", *size]


JOBS = {
    "timed": Job("""
        budgets = ["1s"]
        policies.old = { rollout = "policies.py:play", params = { bonus = 0 } }
        policies.new = { rollout = "policies.py:play", params = { bonus = 1 } }
    """),
    "batches": Job("""
        policies.old = { rollout = "policies.py:play_batch", batch = 4, params = { bonus = 0 } }
        policies.new = { rollout = "policies.py:play_batch", batch = 4, params = { bonus = 1 } }
    """),
    "match": Job("""
        problem.game = "game.py:Nim"
        policies.old = { agent = "policies.py:bot", params = { care = 0.3 } }
        policies.new = { agent = "policies.py:bot", params = { care = 0.6 } }
    """),
    "tuning": Job(
        """
        policies.old = { rollout = "policies.py:climb", params = { step = 0 } }
        policies.new = { rollout = "policies.py:climb", search = { step = { low = -2.0, high = 2.0 } } }
        """,
        command="tune",
    ),
}
