"""The Python API, which `import pairsweep` offers."""
