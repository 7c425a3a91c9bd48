"""Connect Four. A state is each seat's stones, as a bitboard with seven bits to a column."""

COLUMNS = range(7)
BOTTOM = [1 << 7 * column for column in COLUMNS]
TOP = [bit << 5 for bit in BOTTOM]


def has_four(stones):
    for direction in (1, 6, 7, 8):
        pairs = stones & stones >> direction
        if pairs & pairs >> 2 * direction:
            return True
    return False


class ConnectFour:
    def initial(self, chance):
        return 0, 0

    def turn(self, state):
        return (state[0] | state[1]).bit_count() % 2

    def actions(self, state):
        taken = state[0] | state[1]
        return [column for column in COLUMNS if not taken & TOP[column]]

    def step(self, state, column, chance):
        first, second = state
        taken = first | second
        stone = (taken + BOTTOM[column]) & ~taken
        if self.turn(state) == 0:
            first |= stone
            if has_four(first):
                return (first, second), (1, -1), True
        else:
            second |= stone
            if has_four(second):
                return (first, second), (-1, 1), True
        return (first, second), 0, taken.bit_count() == 41
