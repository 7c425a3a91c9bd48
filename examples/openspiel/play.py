"""OpenSpiel's MCTS bot, unchanged, against a random opponent. Needs `pip install open_spiel`."""

import numpy as np
import pyspiel
from open_spiel.python.algorithms import mcts

GAME = pyspiel.load_game("tic_tac_toe")


def play(seed, choose):
    """1 for a win, 0 for a draw and -1 for a loss, as the second player."""
    state = GAME.new_initial_state()
    while not state.is_terminal():
        if state.current_player() == 1:
            state.apply_action(choose(state))
        else:
            # A stream for each move, so that the opponent's luck does not depend on earlier play.
            state.apply_action(np.random.default_rng([seed, state.move_number()]).choice(state.legal_actions()))
    return state.returns()[1]


def random_moves(seed, ctx):
    return play(seed, lambda state: ctx.rng.choice(state.legal_actions()))


def mcts_bot(seed, ctx, c=1.4):
    random = np.random.RandomState(ctx.rng.integers(2**32))
    evaluator = mcts.RandomRolloutEvaluator(random_state=random)

    def choose(state):
        with ctx.decision():
            root = mcts.MCTSBot(GAME, c, ctx.simulations_left, evaluator, random_state=random).mcts_search(state)
            ctx.count(root.explore_count)  # fewer than its budget, once it has solved the position
            return root.best_child().action

    return play(seed, choose)
