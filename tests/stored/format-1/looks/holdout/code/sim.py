class Coin:
    def initial(self, chance):
        return 0

    def actions(self, state):
        return [0, 1]

    def step(self, state, action, chance):
        return state + 1, action * chance("toss").random(), state == 3
