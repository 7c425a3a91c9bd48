def cautious(state):
    return state % 2


def bold(state):
    return 1
