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
    from pairsweep.orchestrator.actions.run import interrupt_on_signals
    from pairsweep.orchestrator.errors import BadInput
    from pairsweep.orchestrator.freeze.freeze import Request
    from pairsweep.orchestrator.text import duration
    from pairsweep.workers.spec.text import counted, one_line, printable
    from pairsweep.workers.system.machine import usable_cores

    if workers is not None and workers < 1:
        raise BadInput(f"--workers must be at least 1, not {workers}.")
    interrupt_on_signals()
    checked = Check(Request.from_file(sweep, seeds))
    findings = []
    out = sys.stderr if json else sys.stdout
    for finding in checked.findings():
        findings.append(finding)
        text = indent(printable(finding.text), " " * 9).lstrip()
        print(f"{finding.level:<8} {one_line(finding.subject)}: {text}", file=out, flush=True)
    faults = sum(finding.level == "fault" for finding in findings)
    job = checked.job
    workers = workers or max(1, usable_cores() // job.cpus)
    seconds = None if faults else checked.trials.seconds / workers
    if seconds is None:
        print(f"\n{counted(faults, 'fault')} to mend before running.", file=out)
    else:
        length = f"about {duration(float(f'{seconds:.2g}'))}" if seconds >= 1 else "under a second"
        work = f"{counted(job.layout.total, 'rollout')} should take {length} on {counted(workers, 'worker')}"
        print(f"\nNo faults. {work}, after start-up.", file=out)
    if json:
        found = [finding._asdict() for finding in findings]
        summary = {"ok": not faults, "planned": job.layout.total, "workers": workers, "estimated_seconds": seconds}
        print(dumps(summary | {"findings": found}, indent=2))
    if faults:
        raise typer.Exit(1)
