"""Deal random faults to real raylets during a timed sweep, batches, a match and a search, and check each result.

python benchmarks/chaos.py [--faults 25] [--seed 0] [JOB ...]
"""

import argparse
import sys
import tempfile
from contextlib import closing
from pathlib import Path

sys.path[0] = str(Path(__file__).parent.parent / "tests")

from cluster.chaos import Chaos  # noqa: E402
from cluster.chaos_jobs import JOBS  # noqa: E402
from cluster.raylets import Raylets  # noqa: E402

# Each round is one of the first kind, and then several of the second.
LARGE = ["kill_node", "kill_driver", "freeze_node_past_deadline", "freeze_node_until_noticed"]
SMALL = {"kill_slot": 6, "kill_node_actor": 3, "freeze_slot": 1}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=list(JOBS), help=f"any of {', '.join(JOBS)}")
    parser.add_argument("--faults", type=int, default=25, help="for each job")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for job in options.jobs:
        print(f"## {job}", flush=True)
        _deal(job, options.faults, options.seed)


def _deal(job: str, least_faults: int, seed: int) -> None:
    with tempfile.TemporaryDirectory() as folder, closing(Raylets(hidden := _made(Path(folder, "user")))) as raylets:
        for _ in range(3):
            raylets.add()
        project = raylets.project(hidden / "project")
        try:
            chaos = Chaos(raylets, project, Path(folder, "hurry"), 200 * (least_faults + 10), seed, job)
            while (dealt := chaos.dealt.total() - chaos.dealt["add_node"]) < least_faults:
                large, small = chaos.random.choice(LARGE), chaos.random.choices([*SMALL], [*SMALL.values()], k=5)
                # A dead driver's actors are no targets, and a node is only noticed while its actors live.
                faults = [*small, large] if large == "kill_driver" else [large, *small]
                print(f"{dealt} dealt; next: {', '.join(faults)}", file=sys.stderr)
                chaos.deal(*faults, *["add_node"] * (large == "kill_node"))
            chaos.finish_with_a_frozen_node()
            rows = chaos.check()
        except BaseException:
            print((hidden / "chaos.log").read_text()[-3000:], file=sys.stderr)
            raise
        finally:
            project.end_processes()
    for fault, count in chaos.dealt.most_common():
        print(f"{count:>5}  {fault.replace('_', ' ')}")
    retried, nodes = sum(row["attempt"] > 1 for row in rows), len({row["node"] for row in rows})
    print(f"{len(rows):,} rows from {nodes} nodes, {retried:,} of them from a second or later attempt.")
    print("One row a task, no failure, and the scores of a run without Ray.", flush=True)


def _made(folder: Path) -> Path:
    folder.mkdir()
    return folder


if __name__ == "__main__":
    main()
