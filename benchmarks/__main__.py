"""Every speed benchmark in turn, in about an hour: python benchmarks [NAME...]

The other scripts here count and do not time, or need an argument, so they are run by themselves.
Run this on a machine that is doing nothing else. RLIABLE_PYTHON names the interpreter for aggregates.py.
"""

import compileall
import os
import subprocess
import sys
from pathlib import Path

from pairsweep.workers.system.machine import cpu_model, usable_cores

HERE = Path(__file__).parent
RLIABLE = os.environ.get("RLIABLE_PYTHON")
SCRIPTS = [
    ["throughput"],
    ["latency"],
    ["every_command"],
    ["scheduling"],
    ["commands"],
    ["matches"],
    ["twins"],
    ["history"],
    ["report"],
    ["analyze"],
    ["aggregates", *(["--rliable-python", RLIABLE] if RLIABLE else [])],
    ["context"],
    ["gymnasium_loop"],
    ["batches", "agents"],
    ["batches", "vectors"],
    ["driver_scale", "feed"],
    ["driver_scale", "memory"],
]

# An installed package has its bytecode, as the peers do.
for folder in ("orchestrator", "workers", "stats"):
    compileall.compile_dir(HERE.parent / folder, quiet=1)
print(f"{cpu_model()}, {usable_cores()} cores, Python {sys.version.split()[0]}")
failed = False
for name, *options in SCRIPTS:
    if name in sys.argv[1:] or not sys.argv[1:]:
        print(f"\n== {' '.join([name, *options])}", flush=True)
        failed |= bool(subprocess.run([sys.executable, HERE / f"{name}.py", *options]).returncode)
sys.exit(failed)
