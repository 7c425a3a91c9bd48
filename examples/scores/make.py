"""Write this folder's files again. The scores are made up by a seeded generator; they measure nothing."""

import json
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent
rng = np.random.default_rng(1)


def write(name: str, header: str, rows: list[str]) -> None:
    (HERE / name).write_text("\n".join([header, *rows, ""]))


luck = rng.normal(400, 60, 30)
planners = {"greedy": luck + rng.normal(0, 12, 30), "mcts": luck + rng.normal(14, 12, 30)}
rows = [f"{policy},{seed},{score:.1f}" for policy, scores in planners.items() for seed, score in enumerate(scores)]
write("long.csv", "policy,seed,score", rows)

hardness = rng.random(40)
solved = [hardness + rng.normal(0, 0.1, 40) < skill for skill in (0.5, 0.75)]
write("wide.csv", "beam,annealing", [f"{old:d},{new:d}" for old, new in zip(*solved, strict=True)])

tasks = {"maze": (0, 10), "pole": (20, 500), "lander": (-200, 250), "racer": (-50, 900)}
write("reference.csv", "task,random,expert", [f"{task},{low},{high}" for task, (low, high) in tasks.items()])
for policy, skill in (("dqn", 0.5), ("ppo", 0.75)):
    runs = {task: low + (high - low) * rng.normal(skill, 0.12, 5) for task, (low, high) in tasks.items()}
    lines = ",\n".join(f' "{task}": {json.dumps(scores.round(1).tolist())}' for task, scores in runs.items())
    (HERE / f"{policy}.json").write_text(f"{{\n{lines}\n}}\n")

steps = np.arange(0, 50_001, 10_000)
learners = {"dqn": (300, 8_000), "ppo": (420, 20_000)}
curves = {
    f"{policy}-{run}": rng.normal(top, 15) * (1 - np.exp(-steps / pace))
    for policy, (top, pace) in learners.items()
    for run in (1, 2, 3)
}
ends = ("", "__MIN", "__MAX")
header = ",".join(["Step", *(f"{run} - return{end}" for run in curves for end in ends)])
cells = [[f"{curve[row]:.1f}" for curve in curves.values() for _ in ends] for row in range(len(steps))]
write("chart.csv", header, [",".join([str(step), *row]) for step, row in zip(steps, cells, strict=True)])
