"""The command line. Each command imports what it needs when it runs, so `--help` imports nothing heavy."""

import gc
import os
import sys
from collections import Counter
from contextlib import nullcontext
from importlib import import_module
from typing import Any

import typer
from typer.core import TyperCommand, TyperOption

from pairsweep.orchestrator.errors import BadInput, PairsweepError
from pairsweep.workers.spec.text import printable

# Each is a function of the same name, in a module of the same name.
_COMMANDS = {
    "Run": ("run", "compare", "resume", "watch"),
    "Read": ("report", "seeds", "outputs", "export", "analyze"),
    "History": ("standings", "restore", "runs", "prune"),
    "Develop": ("init", "check", "replay", "tune"),
    "Confirm": ("size", "confirm", "adversarial"),
    "Cluster": ("submit", "fetch"),
}
# These will load policies, so what hosts them starts before the command's own imports.
_PLAYING = ("run", "check", "tune", "confirm")


class _StrictCommand(TyperCommand):
    """Refuses a repeated option that takes one value, of which Typer would keep the last and say nothing."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, times in Counter(given).items():
            once = isinstance(option, TyperOption) and not (option.multiple or option.count)
            if once and times > 1 and not ctx.resilient_parsing:
                raise BadInput(
                    f"{' or '.join(option.opts + option.secondary_opts)} is given {times} times. Give it once."
                )
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        from pairsweep.orchestrator.preload import defer_unused_numpy
        from pairsweep.workers.slot.fork_servers import FORK_SERVERS

        with FORK_SERVERS.started_early() if self.name in _PLAYING else nullcontext():
            defer_unused_numpy()
            return super().invoke(ctx)


app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode="markdown")
for _panel, _names in _COMMANDS.items():
    for _name in _names:
        app.command(cls=_StrictCommand, rich_help_panel=_panel)(getattr(import_module(f"{__name__}.{_name}"), _name))


def _version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"pairsweep {version('pairsweep')}")
        raise typer.Exit


@app.callback()
def _pairsweep(
    version: bool = typer.Option(False, "--version", callback=_version, is_eager=True, help="Show the version."),
) -> None:
    """Is my new policy really better, within its time budget?"""


def main() -> None:
    # A closed standard stream would lend its number to the next file opened, and children expect it to be theirs.
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
    # Most of a short command is imports. These spare it their garbage collections and idle BLAS threads.
    gc.set_threshold(200_000)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        app(prog_name="pairsweep")
    except PairsweepError as error:
        print(printable(str(error)), file=sys.stderr)
        sys.exit(error.exit_status)
    finally:
        gc.freeze()
