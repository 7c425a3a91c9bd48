"""Importing what a run needs next while it waits for other processes. That is a third of a small run's time."""

from importlib import import_module


def preload_driver() -> None:
    for name in ("driver.drive", "render.live"):
        import_module(f"{__package__}.{name}")
    import_module("pyarrow.compute")


def preload_report() -> None:
    for name in ("actions.report", "render.terminal"):
        import_module(f"{__package__}.{name}")
