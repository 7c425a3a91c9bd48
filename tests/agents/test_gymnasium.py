import gymnasium
import numpy as np

ENV = """
    import gymnasium as gym
    import numpy as np

    class Walk(gym.Env):
        '''It wears out: `reset` leaves `self.wear` behind.'''
        observation_space = gym.spaces.Box(-99, 99, (1,))

        def __init__(self, box=False, fault=None):
            self.action_space = gym.spaces.Box(-1, 1, (1,)) if box else gym.spaces.Discrete(2)
            self.wear, self.fault = 0, fault

        def reset(self, seed=None, options=None):
            super().reset(seed=seed)
            if self.fault == "reset" and seed == 2:
                raise RuntimeError("no such level")
            self.x, self.t = np.zeros(1, np.float32), 0
            return self.x, {}

        def step(self, action):
            self.x += action
            self.t += 1
            self.wear += 1
            info = {"is_success": self.x[0] >= 4, "distance": self.x[0]}
            result = self.x, float(self.x[0]) + self.wear / 4, False, self.t == 4, info
            return result[:4] if self.fault == "old" else result

    def farthest(episode):
        return {"score": max(o[0] for o in episode.observations), "moves": len(episode.actions)}

    gym.register("Walk-v0", Walk)
"""
# Each steps forward on its first call only, if it is fresh.
FORMS = """
    import threading
    import numpy as np

    WEIGHTS = np.ones(5_000_000)

    class Once:
        def __init__(self, seen=None):
            self.seen = [] if seen is None else seen
        def act(self, obs):
            self.seen.append(obs)
            obs += 50
            return int(len(self.seen) == 1)

    class Heavy(Once):
        def __init__(self):
            self.seen, self.weights, self.lock = [], WEIGHTS, threading.Lock()
        def act(self, obs):
            assert self.weights is WEIGHTS
            return super().act(obs)

    class Callable:
        calls = 0
        def __call__(self, obs):
            self.calls += 1
            return int(self.calls == 1)

    class Recurrent:
        def predict(self, observation, state=None, episode_start=None, deterministic=False):
            assert deterministic and episode_start[0] == (state is None)
            return np.array(int(state is None)), "memory"

    def default(obs, seen=[]):
        seen.append(obs)
        return int(len(seen) == 1)

    def make():
        calls = 0
        def act(obs):
            nonlocal calls
            calls += 1
            return int(calls == 1)
        return act

    instance, heavy, callable_, recurrent, closure = Once(), Heavy(), Callable(), Recurrent(), make()
"""


def column(rows, name="score"):
    return [row[name] for row in rows]


def test_the_example_scores_as_a_plain_loop_does_seed_by_seed(project, sweeps):
    project.copy_example("gymnasium")
    policies = {"dealer": "agents.py:like_the_dealer", "random": "random"}
    rows = sweeps.run({"gymnasium": "Blackjack-v1"}, policies, seeds=200)
    env, expected = gymnasium.make("Blackjack-v1"), []
    for seed in range(200):
        (obs, _), done = env.reset(seed=seed), False
        while not done:
            obs, reward, done, _, _ = env.step(int(obs[0] < 17))
        expected.append(reward)
    assert column(rows["dealer"]) == expected
    assert np.mean(column(rows["random"])) < np.mean(expected)


def test_every_form_of_agent_and_the_environment_start_fresh(project, sweeps):
    project.write({"env.py": ENV, "forms.py": FORMS})
    names = ("Once", "instance", "heavy", "callable_", "recurrent", "recurrent.predict", "default", "closure")
    policies = {name: f"forms.py:{name}" for name in names}
    policies["class params"] = {"agent": "forms.py:Once", "params": {"seen": []}}
    policies["function params"] = {"agent": "forms.py:default", "params": {"seen": []}}
    problems = {"by id": {"gymnasium": "env:Walk-v0"}, "by class": {"gymnasium": "env.py:Walk"}}
    for name, rows in sweeps.run(problems, policies, seeds=3).items():
        assert column(rows) == [4 + 10 / 4] * 6, (name, rows[0]["traceback"])


def test_the_score_can_be_the_true_goal_with_the_return_kept(project, sweeps):
    project.write({"env.py": ENV})
    problems = {name: {"gymnasium": "env.py:Walk", "score": name} for name in ("distance", "env.py:farthest")}
    policies = {"best": "constant", "still": {"agent": "constant", "params": {"action": 0}}}
    rows = sweeps.run(problems, policies, seeds=1)
    assert [(r["score"], r["reward"], r["is_success"]) for r in rows["best"]] == [(4, 12.5, True)] * 2
    assert [(r["score"], r["reward"], r["is_success"]) for r in rows["still"]] == [(0, 2.5, False)] * 2
    assert dict(rows["best"][1]["metrics"]) == {"moves": 4, "distance": 4}


def test_an_action_outside_the_space_ends_the_rollout_or_is_replaced(project, sweeps):
    project.write({"env.py": ENV})
    box = {"gymnasium": "env.py:Walk", "params": {"box": True}, "score": "distance"}
    actions = {"inside": [0.5], "outside": [3.0], "wrong shape": [0.1, 0.1]}
    policies = {name: {"agent": "constant", "params": {"action": action}} for name, action in actions.items()}
    rows = sweeps.run({"end": box, "replace": box | {"invalid_action": "replace"}}, policies, seeds=1)
    summary = {name: [(r["status"], r["invalid_actions"]) for r in found] for name, found in rows.items()}
    assert summary.pop("inside") == [("ok", 0)] * 2
    assert list(summary.values()) == [[("invalid", 1), ("ok", 4)]] * 2
    assert column(rows["outside"]) == [None, 4]
    assert "illegal action [3.0] at step 0: expected an action in Box" in rows["outside"][0]["fail_reason"]


def test_an_environments_fault_stops_the_run_and_is_not_the_policys(project, sweeps):
    project.write({"env.py": ENV})
    said = sweeps.fail({"gymnasium": "env.py:Walk", "params": {"fault": "reset"}}, {"a": "random"}, status=1)
    assert "env.py:Walk failed to start seed 2" in said and "no such level" in said
    said = sweeps.fail({"gymnasium": "env.py:Walk", "params": {"fault": "old"}}, {"a": "random"}, status=1)
    assert "not (observation, reward, terminated, truncated, info)" in said


def test_what_cannot_load_is_refused_before_a_run_exists(project, sweeps, monkeypatch):
    assert "CartPole" in sweeps.fail({"gymnasium": "CartPol-v1"}, {"a": "random"})
    assert 'Did you mean "random"?' in sweeps.fail({"gymnasium": "CartPole-v1"}, {"a": "randon"})
    project.write({"blocked/gymnasium.py": "raise ModuleNotFoundError(name='gymnasium')"})
    monkeypatch.setenv("PYTHONPATH", str(project.path / "blocked"))
    assert 'pip install "pairsweep[gym]"' in sweeps.fail({"gymnasium": "CartPole-v1"}, {"a": "random"})
    assert not (project.path / "runs").exists()
