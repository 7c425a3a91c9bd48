import sys
from pathlib import Path

import typer

from pairsweep.orchestrator.cli import options as o


def check(
    sweep: o.SweepFile = Path("sweep.toml"),
    seeds: o.SeedSetName = "tuning",
    workers: o.Workers = None,
    json: o.Json = False,
) -> None:
    """Look for faults in a sweep's problem and policies, and estimate how long it will take."""
    from json import dumps
    from textwrap import indent

    from pairsweep.orchestrator.actions.check.sweep import Check
    from pairsweep.orchestrator.actions.interrupts import interrupt_on_signals
    from pairsweep.orchestrator.freeze.freeze import Request
    from pairsweep.orchestrator.text import duration
    from pairsweep.workers.spec.text import counted, one_line, printable

    interrupt_on_signals()
    checking = Check(Request.from_file(sweep, seeds), workers)
    findings = []
    out = sys.stderr if json else sys.stdout
    for finding in checking.findings():
        findings.append(finding)
        text = indent(printable(finding.text), " " * 9).lstrip()
        print(f"{finding.level:<8} {one_line(finding.subject)}: {text}", file=out, flush=True)
    checked = checking.summary(findings)
    seconds = checked.estimated_seconds
    if seconds is None:
        faults = sum(finding.level == "fault" for finding in findings)
        print(f"\n{counted(faults, 'fault')} to mend before running.", file=out)
    else:
        length = f"about {duration(float(f'{seconds:.2g}'))}" if seconds >= 1 else "under a second"
        work = f"{counted(checked.planned, 'rollout')} should take {length} on {counted(checked.workers, 'worker')}"
        print(f"\nNo faults. {work}, after start-up.", file=out)
    if json:
        print(dumps(vars(checked) | {"findings": [finding._asdict() for finding in findings]}, indent=2))
    if not checked.ok:
        raise typer.Exit(1)
