"""Policies with `batch`, which play many seeds at once."""

import numpy as np
import pytest

import pairsweep
from pairsweep.orchestrator.driver.backlog import Backlog
from pairsweep.stats.cohorts import vary_by_cohort
from pairsweep.workers.spec.layout import Batch, Layout

pytest.importorskip("gymnasium")

VECTORS = """
    import os, time
    import numpy as np

    def one(seed): return float(seed % 7)
    def company(seeds): return {"score": seeds * 1000 + seeds[0], "steps": len(seeds), "half": seeds / 2, "kind": "a"}
    def short(seeds): return seeds.sum()

    def faulty(seeds):
        if 3 in seeds: raise ValueError("three")
        if 6 in seeds: os.abort()
        if 9 in seeds: time.sleep(60)
        if len(seeds) == 4 and seeds[0] == 12: raise ValueError("crowded")
        return np.where(seeds == 1, np.nan, seeds % 7)

    def slow(seeds):
        time.sleep(0.3 * len(seeds))
        return seeds % 7
"""
WALKERS = '''
    import gymnasium as gym, numpy as np, os

    class Walk(gym.Env):
        """Episodes of uneven length, with dict observations and masks."""
        action_space = gym.spaces.Discrete(3)
        observation_space = gym.spaces.Dict({"x": gym.spaces.Box(-9, 9, (2,)), "seed": gym.spaces.Discrete(99)})
        def draw(self): return self.np_random.random(2)
        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            self.t, self.seed = 0, seed
            return {"x": self.draw(), "seed": seed}, {}
        def action_masks(self): return np.arange(3) != self.t % 3
        def step(self, action):
            self.t += 1
            x = self.draw()
            return {"x": x, "seed": self.seed}, x[0] * action, self.t > 2 + self.seed % 4, False, {"t": self.t}

    class GlobalWalk(Walk):
        def draw(self): return np.random.random(2)

    class Recurrent:
        """The same arithmetic for one observation and for a stack."""
        def __init__(self, faulty=False): self.faulty = faulty
        def predict(self, observation, state=None, episode_start=None, action_masks=None):
            assert (state is None) == episode_start.all()
            if self.faulty and np.any(observation["seed"] == 2): raise ValueError("two")
            state = observation["x"][..., 1] + (0 if state is None else state)
            liking = np.sin(np.multiply.outer(state, [1, 2, 3]))
            action = np.where(action_masks, liking, -9).argmax(-1)
            return np.where(self.faulty and observation["seed"] == 5, 7, action), state

    class Crash(Walk):
        def step(self, action):
            if self.seed == 5: os.abort()
            return super().step(action)

    def lean(observation): return (observation[..., 2] > 0).astype(int)
    def swing(observation): return np.clip(-observation[..., 2:], -2, 2)
    def newest(observation): return lean(observation[..., -1, :])
    def with_ctx(observation, ctx): return 0

    def stack(env): return gym.wrappers.FrameStackObservation(env, 3)
    def flatter(env): return gym.wrappers.TransformReward(env, lambda reward: 100 * reward)
'''


def column(rows, name="score"):
    return [row[name] for row in rows]


def test_which_seeds_share_a_batch_follows_from_the_plan(project, sweeps):
    project.write({"p.py": VECTORS})
    seeds = [5, 3, 20, 8, 1, 13, *range(30, 46)]
    sweeps.write(None, {"one": {"rollout": "p.py:one"}, "many": {"rollout": "p.py:company", "batch": 3}}, seeds=seeds)
    pairsweep.run("sweep.toml", out="run", ray=False, workers=2, quiet=True)
    rows = {row["seed"]: row for row in project.rows(policy="many")}
    assert [rows[seed]["score"] for seed in seeds[:7]] == [5005, 3005, 20005, 8008, 1008, 13008, 30030]
    assert (rows[3]["steps"], dict(rows[3]["metrics"]), dict(rows[3]["labels"])) == (3, {"half": 1.5}, {"kind": "a"})
    assert column(project.rows(policy="one")) == [seed % 7 for seed in sorted(seeds)]
    assert "reproduces the stored score" in project.cli("replay", "run", "--policy", "many", "--seed", 13).stdout


def test_only_the_rollout_that_failed_a_batch_is_charged(project, sweeps):
    project.write({"p.py": VECTORS})
    rows = sweeps.run(None, {"f": {"rollout": "p.py:faulty", "batch": 4}}, seeds=32, deadline="1s")["f"]
    failed = {row["seed"]: row["status"] for row in rows if row["status"] != "ok"}
    assert failed == {1: "invalid", 3: "error", 6: "crash", 9: "timeout", 12: "error"}
    assert column(rows) == [None if seed in failed else seed % 7 for seed in range(32)]
    assert "three" in rows[3]["traceback"]
    assert "not again" in rows[12]["fail_reason"]


def test_the_deadline_is_for_one_rollout_and_a_wrong_shape_is_invalid(project, sweeps):
    project.write({"p.py": VECTORS})
    policies = {name: {"rollout": f"p.py:{name}", "batch": 4} for name in ("slow", "short")}
    rows = sweeps.run(None, policies, seeds=4, deadline="1s")
    assert column(rows["slow"]) == [0, 1, 2, 3]
    assert all(300 <= ms < 1000 for ms in column(rows["slow"], "elapsed_ms"))
    assert column(rows["short"], "status") == ["invalid"] * 4


def test_an_agent_in_lockstep_scores_as_it_does_alone(project, sweeps):
    project.write({"w.py": WALKERS})
    problems = {name: {"gymnasium": f"w.py:{name}", "discount": 0.9} for name in ("Walk", "GlobalWalk")}
    many = {"agent": "w.py:Recurrent", "batch": 4}
    policies = {"one": "w.py:Recurrent", "many": many, "faulty": many | {"params": {"faulty": True}}}
    rows = sweeps.run(problems, policies, seeds=7)
    assert len(set(column(rows["one"]))) == 14
    for name in ("score", "steps", "metrics"):
        assert column(rows["many"], name) == column(rows["one"], name)
    for faulty, one in zip(rows["faulty"], rows["one"], strict=True):
        status = {2: "error", 5: "invalid"}.get(one["seed"], "ok")
        assert (faulty["status"], faulty["score"]) == (status, one["score"] if status == "ok" else None)
    replay = project.cli("replay", "run", "--policy", "faulty", "--seed", 3, "--problem", "Walk").stdout
    assert "reproduces the stored score" in replay


def test_a_world_that_crashes_in_a_batch_is_not_the_agents_failure(project, sweeps):
    project.write({"w.py": WALKERS})
    message = sweeps.fail({"gymnasium": "w.py:Crash"}, {"many": {"agent": "w.py:Recurrent", "batch": 4}}, status=1)
    assert "w.py:Crash crashed" in message
    assert "on seed 5 at step 0" in message


def test_continuous_actions_are_batched(project, sweeps):
    project.write({"w.py": WALKERS})
    policies = {"one": "w.py:swing", "many": {"agent": "w.py:swing", "batch": 4}}
    rows = sweeps.run({"gymnasium": "Pendulum-v1", "max_steps": 20}, policies)
    assert column(rows["many"]) == column(rows["one"])
    assert column(rows["many"], "steps") == [20] * 6


def test_a_policys_wrappers_change_what_it_sees_and_not_its_score(project, sweeps):
    project.write({"w.py": WALKERS})
    wrapped = {"agent": "w.py:newest", "wrappers": ["w.py:stack", "w.py:flatter"]}
    policies = {"bare": "w.py:lean", "one": wrapped, "many": wrapped | {"batch": 4}}
    rows = sweeps.run({"gymnasium": "CartPole-v1"}, policies)
    assert None not in column(rows["bare"])
    assert column(rows["one"]) == column(rows["many"]) == column(rows["bare"])


@pytest.mark.parametrize(
    ("policy", "top", "message"),
    [
        ({"agent": "w.py:lean", "batch": 4}, {"budgets": ["5ms/step"]}, '"5ms/step" cannot be judged'),
        ({"agent": "w.py:with_ctx", "batch": 4}, {}, "gets no ctx"),
        ({"agent": "random", "batch": 4}, {}, "not for commands or built-in agents"),
        ({"agent": "w.py:lean", "batch": 10**6}, {}, "8192"),
        ({"agent": "sb3:PPO"}, {}, "needs a model to load"),
    ],
)
def test_what_cannot_be_batched_is_refused(project, sweeps, policy, top, message):
    project.write({"w.py": WALKERS})
    assert message in sweeps.fail({"gymnasium": "CartPole-v1"}, {"p": policy}, **top)


def test_batches_of_any_layout_hold_each_task_once_and_can_be_cut_at_any_block():
    rng = np.random.default_rng(0)
    for _ in range(100):
        stages = [rng.integers(1, 4, rng.integers(1, 3)).tolist() for _ in range(2)]
        lanes = sum(map(sum, stages))
        layout = Layout(range(rng.integers(1, 40)), stages, [False] * lanes, rng.choice([0, 3, 8], lanes).tolist())
        backlog = Backlog(layout, [range(layout.total)])
        numbers = []
        while backlog.tasks:
            batch = backlog.take(slots=2)
            tasks = layout.tasks(batch)
            count = int(rng.choice(tasks.block_end))
            numbers += sorted(layout.number(tasks.lane[:count], tasks.position[:count]).tolist())
            backlog.put_back(batch.start + count, batch.stop, 1)
            backlog.measure(count, rng.choice([1e-3, 10]))
        assert numbers == list(range(layout.total))


def test_whole_strides_are_laid_out_as_any_part_of_them_is():
    layout = Layout([9, 4, 7, *range(20, 30)], [[2], [1, 2]], [False] * 5, [3, 3, 2, 4, 4])
    for start, stop in [(6, 24), (26, 62)]:
        whole = layout.tasks(Batch(start, stop))
        with_a_rest = layout.tasks(Batch(start, layout.stage_stop(start)))
        for name, values in vars(whole).items():
            assert values.tolist() == getattr(with_a_rest, name)[: stop - start].tolist()


def test_independent_trending_or_constant_differences_are_not_taken_for_shared_luck():
    rng = np.random.default_rng(0)
    noise = [rng.standard_t(3, 1000) for _ in range(300)]
    assert sum(vary_by_cohort(one, 100) for one in noise) <= 2
    assert sum(vary_by_cohort(one + rng.normal(size=10).repeat(100), 100) for one in noise) >= 285
    steady = [np.arange(1000) * 0.1, np.full(1000, 0.1), np.zeros(1000), np.arange(1000) % 7 + 0.0, np.full(9, np.nan)]
    assert not any(vary_by_cohort(one, size) for one in steady for size in (1, 2, 100, 500, 1000))
