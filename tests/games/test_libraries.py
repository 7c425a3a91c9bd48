import pytest
from games.tables import games, rows_of, sweep


def test_openspiel_bots_play_unchanged_and_see_only_their_own_cards(project):
    pytest.importorskip("pyspiel")
    bots = """
    class Informed:
        def __init__(self, game):
            self.known = game.new_initial_state()

        def inform_action(self, state, player, action):
            self.known.apply_action(action)

        def step(self, state):
            hidden = not hasattr(state, "history")
            assert hidden or state.is_simultaneous_node() or self.known.history() == state.history()
            action = state.legal_actions()[0]
            if not hidden:
                self.known.apply_action(action)
            return action

    def peeks(state, ctx):
        if not hasattr(state, "history"):
            state.information_state_string(1 - ctx.seat)
        return ctx.actions()[0]
    """
    table = {
        "uniform": "open_spiel.python.bots.uniform_random:UniformRandomBot",
        "informed": "bots.py:Informed",
        "peeks": "bots.py:peeks",
    }
    problems = """
    [problems.pig]
    openspiel = "pig(winscore=10)"
    opening_moves = 1
    [problems.poker]
    openspiel = "kuhn_poker"
    """
    project.write({"bots.py": bots, "sweep.toml": sweep(table, "").replace("[problem]", problems)})
    project.run()
    for row in project.rows():
        peeked = (row["policy"], row["problem"]) == ("peeks", "poker")
        assert row["status"] == ("error" if peeked else "ok"), row
    project.write({"sweep.toml": sweep(table, 'openspiel = "kuhn_poker"\nparams = { players = 3 }')})
    assert "it has 3 players, and matches are for two" in project.cli("run", "--no-ray", status=2).stderr


@pytest.mark.slow
def test_uct_beats_random_with_chance_and_with_simultaneous_moves(project):
    pytest.importorskip("pyspiel")
    problems = """
    [problems.pig]
    openspiel = "pig(winscore=12)"
    [problems.sumo]
    openspiel = "oshi_zumo(coins=12,size=2,min_bid=1)"
    """
    text = sweep({"random": "random", "uct": ("uct", 'budget = "150sims/step"')}, "", seeds=12)
    project.write({"sweep.toml": text.replace("[problem]", problems)})
    project.run()
    for problem in ("pig", "sumo"):
        assert sum(own["score"] for own, _ in rows_of(project, "uct") if own["problem"] == problem) >= 16


def test_pettingzoo_environments_of_both_kinds(project):
    pytest.importorskip("pettingzoo")
    env = """
    import numpy as np
    from gymnasium.spaces import Box, Discrete
    from pettingzoo import ParallelEnv
    from pettingzoo.utils import parallel_to_aec

    class Higher(ParallelEnv):
        metadata = {}
        render_mode = None
        possible_agents = ["left", "right"]

        def __init__(self, real=False):
            self.space = Box(0, 9, (1,)) if real else Discrete(9)

        def action_space(self, agent):
            return self.space

        observation_space = action_space

        def reset(self, seed=None, options=None):
            self.agents = list(self.possible_agents)
            self.rounds = 0
            self.seen = {"action_mask": np.arange(9) <= 3 + seed % 5}
            return dict.fromkeys(self.agents, self.seen), {agent: {} for agent in self.agents}

        def step(self, actions):
            self.rounds += 1
            agents = self.agents
            self.agents = agents if self.rounds < 3 else []
            rewards = {agent: float(np.sum(actions[agent])) for agent in agents}
            done = dict.fromkeys(agents, self.rounds == 3)
            infos = {agent: {} for agent in agents}
            return dict.fromkeys(agents, self.seen), rewards, done, dict.fromkeys(agents, False), infos

    def turns():
        return parallel_to_aec(Higher())
    """
    bots = """
    class Model:
        def __init__(self, action_space):
            self.real = bool(action_space.shape)

        def predict(self, seen):
            highest = seen["action_mask"].sum() - 1
            return [highest] if self.real else highest, None

    def ignores_the_mask(seen):
        return 8
    """
    problems = """
    [problems.turns]
    pettingzoo = "env.py:turns"
    [problems.real]
    pettingzoo = "env.py:Higher"
    params = { real = true }
    """
    text = sweep({"random": "random", "model": "bots.py:Model", "blind": "bots.py:ignores_the_mask"}, "")
    project.write({"env.py": env, "bots.py": bots, "sweep.toml": text.replace("[problem]", problems)})
    project.run()
    assert all(own["points"] == 3 * (3 + own["seed"]) for own, _ in rows_of(project, "model"))
    assert {own["status"] for own, _ in rows_of(project, "blind")} == {"invalid"}
    assert len(games(project)) == 24


@pytest.mark.slow
def test_the_example_against_openspiels_search(project):
    pytest.importorskip("pyspiel")
    project.copy_example("connect_four")
    project.cli("run", "openspiel.toml", "--no-ray", "--out", "run", "-n", 4)
    assert [row["status"] for row in project.rows()] == ["ok"] * 16
