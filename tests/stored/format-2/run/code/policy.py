def run(seed, gain):
    if (seed, gain) == (3, 0):
        raise ValueError("a hard seed")
    return {"score": seed + gain * (seed % 3), "size": seed, "kind": "odd" if seed % 2 else "even"}
