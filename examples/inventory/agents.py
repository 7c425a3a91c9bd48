def restock(stock, below=3):
    return 12 if stock < below else 0
