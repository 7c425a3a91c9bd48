def restock(stock, ctx, below=3, up_to=12):
    """Below one level, order up to about another."""
    return min(ctx.actions(), key=lambda order: abs(stock + order - up_to)) if stock < below else 0
