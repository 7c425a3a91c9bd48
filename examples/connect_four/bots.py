from open_spiel.python.algorithms.mcts import MCTSBot, RandomRolloutEvaluator


def mcts(game, rng, simulations):
    return MCTSBot(game, 2, simulations, RandomRolloutEvaluator(1, rng), random_state=rng)
