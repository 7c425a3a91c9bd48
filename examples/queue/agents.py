def threshold(state, limit=2.5):
    _, backlog = state
    return "take" if backlog < limit else "refuse"
