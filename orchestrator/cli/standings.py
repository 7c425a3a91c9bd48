from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pairsweep.orchestrator.cli import options as o
from pairsweep.orchestrator.cli import report as r
from pairsweep.orchestrator.cli.analyze import Objective


def standings(
    place: Annotated[
        Path | None, Argument(metavar="SWEEP|RUN", help="Whose problem to rank. Default: the newest run's.")
    ] = None,
    by: o.By = None,
    where: o.Where = None,
    n: Annotated[int | None, Option("-n", help="Rank on the first N seeds. Default: those that most played.")] = None,
    problem: Annotated[str | None, Option(help="Which problem, if the sweep has several.")] = None,
    every_form: Annotated[bool, Option("--all", help="Also rank runs from before the problem changed.")] = False,
    imports: Annotated[
        list[Path] | None, Option("--import", metavar="PATH", help="Results of pahcer or psytester, or their folder.")
    ] = None,
    objective: Annotated[Objective | None, Option(case_sensitive=False, help="Of imported results.")] = None,
    json: o.Json = False,
    markdown: r.Markdown = False,
    html: r.Html = None,
    detail: r.Detail = False,
) -> None:
    """Rank every version that has played a problem, on tuning seeds. It gives no verdict."""
    from pairsweep.orchestrator.actions.history.standings import Ranking, standings_of
    from pairsweep.orchestrator.scores.features import Breakdown

    r.check_formats(json, markdown, html)
    direction = objective.value if objective else None
    ranked = standings_of(Ranking(place, problem, n, Breakdown.parse(by, where), imports or (), direction, every_form))  # type: ignore[arg-type]
    if html:
        from pairsweep.orchestrator.render.html import document_html
        from pairsweep.orchestrator.render.standings import progress_plots, standings_document

        r.write_page(html, document_html(standings_document(ranked, detail=True), progress_plots(ranked)))
    if json:
        print(ranked.to_json())
        return
    from pairsweep.orchestrator.render.standings import standings_document

    r.show_document(standings_document(ranked, detail=detail, narrow=not markdown), markdown=markdown)
