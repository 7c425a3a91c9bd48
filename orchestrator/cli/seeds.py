from typing import Annotated

from typer import Option

from pairsweep.orchestrator.cli import options as o
from pairsweep.orchestrator.cli import report as r

_ROWS = 20


def seeds(
    run: o.RunPath,
    sort: Annotated[str, Option(metavar="ORDER", help="loss, gain, seed, score, time, or a feature.")] = "loss",
    where: o.Where = None,
    show: Annotated[list[str] | None, Option(metavar="METRIC", help="A column to add. May be repeated.")] = None,
    policy: Annotated[str | None, Option(help="Default: every candidate.")] = None,
    top: Annotated[int | None, Option(metavar="N", help=f"How many rows. Default: {_ROWS}, and all in JSON.")] = None,
    json: o.Json = False,
    markdown: r.Markdown = False,
) -> None:
    """List a run's seeds with both sides' scores, the worst losses first."""
    from pairsweep.orchestrator.actions.seeds import list_seeds
    from pairsweep.orchestrator.render.seeds import seeds_document
    from pairsweep.orchestrator.store.run import Run

    r.check_formats(json, markdown, None)
    rows = _ROWS if top is None and not json else top
    table = list_seeds(Run.open(run), policy=policy, sort=sort, where=where, show=show or (), top=rows)
    if json:
        print(table.to_json())
    else:
        r.show_document(seeds_document(table), markdown=markdown)
