import signal
from contextlib import suppress

import psutil
import pytest
from cluster.autoscaled import ADDRESS, fake_cluster, start_head
from cluster.gated import gated_sweep, open_gate, scores_are_whole
from cluster.sandbox import sandboxed
from project import send_signal, wait_for

from pairsweep.orchestrator.pools.cluster.autoscaler import Autoscaler
from pairsweep.orchestrator.store.folder import RunFolder
from pairsweep.orchestrator.store.status import read_status


def workers():
    """The raylets that the autoscaler has started. A sandbox shows no others."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.name() == "raylet" and process.environ().get("RAY_NODE_TYPE_NAME") == "worker":
                found.append(process)
    return found


def working_nodes(project):
    status = read_status(RunFolder(project.path / "run"))
    return set(status.progress.slots_by_node) if status else set()


def eventually(condition):
    return wait_for(condition, seconds=240, pause=0.5)


@sandboxed()
@pytest.mark.parametrize("version", [2, 1])
def test_a_sweep_scales_from_zero_through_a_loss_and_back_to_zero(project, tmp_path, version):
    start_head(project, fake_cluster(most=3), version)
    gate = tmp_path / "gate"
    project.write(gated_sweep(gate))
    open_gate(gate, 10)
    assert not workers()
    driver = project.spawn("run", "--ray", ADDRESS, "--workers", 2, "--out", "run")
    eventually(lambda: len(working_nodes(project)) == 2 or driver.poll() is not None)
    first = working_nodes(project)
    assert len(first) == len(workers()) == 2, driver.poll() and driver.communicate()

    lost = workers()[0]
    send_signal([lost, *lost.children(recursive=True)], signal.SIGKILL)
    eventually(lambda: len(now := working_nodes(project)) == 2 and now != first)
    open_gate(gate, 40)
    said = driver.communicate()[1]
    assert driver.returncode == 0, said
    assert "The autoscaler" not in said
    rows = project.rows()
    assert scores_are_whole(rows) and any(row["attempt"] > 1 for row in rows)
    eventually(lambda: not workers())


@sandboxed()
def test_an_elastic_sweep_takes_the_maximum_and_a_killed_driver_leaves_no_demand(project, tmp_path):
    start_head(project, fake_cluster(most=2))
    project.write(gated_sweep(tmp_path / "gate"))
    driver = project.spawn("run", "--ray", ADDRESS, "--out", "run")
    eventually(lambda: len(working_nodes(project)) == 2)
    driver.kill()
    assert "The autoscaler" not in driver.communicate()[1]
    eventually(lambda: not workers())


@sandboxed()
def test_a_sweep_stops_when_no_node_type_is_large_enough(project, tmp_path):
    start_head(project, fake_cluster(most=2))
    files = gated_sweep(tmp_path / "gate")
    files["sweep.toml"] += "    cpus = 4\n"
    project.write(files)
    said = project.cli("run", "--ray", ADDRESS, "--out", "run", status=1).stderr
    assert said.count("may launch no node with 4 CPUs") == 2 and "pairsweep resume run" in said
    assert not workers()


@pytest.mark.parametrize(
    "first_line, complaint, minutes",
    [
        ("type: aws", "Failed to launch 2 nodes of type worker: Node Launch Exception (VcpuLimitExceeded): no", 2),
        ("type: aws", "Failed to launch 1 node(s) of type worker. (InsufficientInstanceCapacity): later", 30),
        ("type: readonly", "No available node types can fulfill resource request {'CPU': 1.0}", 30),
    ],
)
def test_how_long_a_run_waits_depends_on_the_reason(tmp_path, first_line, complaint, minutes):
    with open(tmp_path / "monitor.log", "w", buffering=1) as log:
        print(first_line, "\nFailed to launch 1 nodes of type worker: an earlier run's trouble", file=log)
        autoscaler = Autoscaler(tmp_path, cpus=1)
        said = []
        while not (reason := autoscaler.note_no_node()):
            print(complaint, file=log)
            said += autoscaler.beat()
    assert f"in {minutes} minutes" in reason
    assert len(said) == ("aws" in first_line) and "earlier" not in str(said)
