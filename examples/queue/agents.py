def threshold(state, limit):
    _, backlog = state
    return "take" if backlog < limit else "refuse"
