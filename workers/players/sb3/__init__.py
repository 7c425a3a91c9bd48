"""Models of Stable-Baselines3, played as they were trained. The library is imported only where a sweep uses it."""
