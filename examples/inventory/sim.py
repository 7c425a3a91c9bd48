"""A shop orders stock each morning. Some of it arrives broken, and a customer who finds none is lost."""

PRICE, COST, DELIVERY, HOLDING = 5.0, 2.0, 2.0, 0.4


class Inventory:
    """A state is the stock on the shelf."""

    def __init__(self, capacity=20, demand=4.0, breakage=0.05):
        self.capacity, self.demand, self.breakage = capacity, demand, breakage

    def initial(self, chance):
        return 4

    def actions(self, stock):
        return [order for order in (0, 5, 12) if stock + order <= self.capacity]

    def step(self, stock, order, chance):
        customers = chance("demand").poisson(self.demand)
        if order:
            # Only an order takes this draw. With one shared stream, it would change tomorrow's demand.
            stock += order - chance("breakage").binomial(order, self.breakage)
        sold = min(stock, customers)
        reward = PRICE * sold - HOLDING * (stock - sold) - (DELIVERY + COST * order if order else 0)
        return stock - sold, reward, False
