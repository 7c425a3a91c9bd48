"""Tiger (Kaelbling, Littman and Cassandra, 1998): a tiger is behind one door, and treasure behind the other."""


class Tiger:
    """A state is the tiger's side. Opening a door hides it anew."""

    def initial(self, chance):
        return "left" if chance("tiger").random() < 0.5 else "right"

    def actions(self, state):
        return "listen", "left", "right"

    def step(self, state, action, chance):
        if action == "listen":
            return state, -1, False
        return self.initial(chance), -100 if action == state else 10, False

    def observe(self, state, action, chance):
        if action != "listen":
            return None
        other = "right" if state == "left" else "left"
        return state if chance("hearing").random() < 0.85 else other
