"""Importing what a run needs next while it waits for other processes. That is a third of a small run's time."""

import sys
from importlib import import_module
from importlib.util import LazyLoader, find_spec, module_from_spec


def defer_unused_numpy() -> None:
    """Keep SciPy's `from numpy import *` from loading numpy's Fortran and test tools, a tenth of a small command."""
    import numpy as np

    for name in ("f2py", "testing"):
        if f"numpy.{name}" not in sys.modules and (spec := find_spec(f"numpy.{name}")) and spec.loader:
            spec.loader = LazyLoader(spec.loader)
            module = sys.modules[spec.name] = module_from_spec(spec)
            spec.loader.exec_module(module)
            setattr(np, name, module)


def preload_driver() -> None:
    for name in ("driver.drive", "render.live"):
        import_module(f"{__package__}.{name}")
    import_module("pyarrow.compute")


def preload_report() -> None:
    for name in ("actions.report", "render.terminal"):
        import_module(f"{__package__}.{name}")
