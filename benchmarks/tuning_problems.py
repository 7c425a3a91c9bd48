"""The problems of tuning.py, with their ranges as a sweep file's `search` would give them. They need g++."""

import ctypes
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np

SEARCHES = {
    "queue": {
        "cheap_limit": {"low": 0.0, "high": 10.0},
        "dear_limit": {"low": 0.0, "high": 20.0},
    },
    "inventory": {
        "below": {"low": 1, "high": 30},
        "extra": {"low": 1, "high": 40},
    },
    "bandit": {
        "rule": [0, 1, 2],
        "exploration": {"low": 0.003, "high": 3.0, "log": True},
        "prior": {"low": 0.1, "high": 30.0, "log": True},
    },
    "evolution": {
        "population": {"low": 4, "high": 64, "log": True},
        "weight": {"low": 0.1, "high": 1.5},
        "crossover": {"low": 0.0, "high": 1.0},
        "from_best": [0, 1],
    },
    "annealing": {
        "hot": {"low": 0.003, "high": 3.0, "log": True},
        "cold": {"low": 0.0003, "high": 0.3, "log": True},
        "power": {"low": 0.2, "high": 5.0, "log": True},
        "reversals": {"low": 0.0, "high": 1.0},
        "reach": {"low": 1.0, "high": 40.0, "log": True},
    },
    "controller": {
        "proportional": {"low": 0.1, "high": 30.0, "log": True},
        "integral": {"low": 0.01, "high": 10.0, "log": True},
        "derivative": {"low": 0.1, "high": 30.0, "log": True},
        "filter": {"low": 0.05, "high": 1.0},
    },
    "packing": {
        "snug_bonus": {"low": 0.0, "high": 1.0},
        "snug": {"low": 0.0, "high": 0.2},
        "waste_penalty": {"low": 0.0, "high": 1.5},
        "waste": {"low": 0.0, "high": 0.5},
        "threshold": {"low": -0.5, "high": 0.7},
    },
}


@cache
def _library() -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as folder:
        source = Path(__file__).with_suffix(".cpp")
        subprocess.run(["g++", "-std=c++17", "-O2", "-shared", "-fPIC", "-o", f"{folder}/p.so", source], check=True)
        return ctypes.CDLL(f"{folder}/p.so")


def play(problem: str, params: dict, seeds: range) -> np.ndarray:
    """A setting's score on each of these seeds."""
    values = np.array([params[name] for name in SEARCHES[problem]], float)
    scores = np.empty(len(seeds))
    library = _library()
    library.play(getattr(library, problem), values.ctypes, ctypes.c_uint64(seeds.start), len(seeds), scores.ctypes)
    return scores
