"""Two-player games: their rules, the table at which a referee runs one, and the bots that sit there."""
