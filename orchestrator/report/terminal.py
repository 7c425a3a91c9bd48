"""The report in a terminal."""

from pairsweep.orchestrator.report.model import Report
from pairsweep.orchestrator.terminal.text import printable


def print_report(report: Report, detail: bool = False) -> None:
    print(printable(report.conclusion))
