import signal
from contextlib import suppress

import psutil
import pytest
from cluster.autoscaled import ADDRESS, fake_cluster, start_head
from cluster.gated import gated_sweep, open_gate, scores_are_whole
from cluster.sandbox import sandboxed
from project import send_signal, wait_for

from pairsweep.orchestrator.pools.cluster.autoscaler import Autoscaler, Underway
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
    assert len(first) == 2, driver.poll() and driver.communicate()
    # While a node is slow to join, version 1 may launch another for the same demand. That one idles away.
    eventually(lambda: len(workers()) == 2)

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


QUOTA = "Failed to launch 2 nodes of type worker: Node Launch Exception (VcpuLimitExceeded): no"
CAPACITY = "Failed to launch 1 node(s) of type worker. (InsufficientInstanceCapacity): later"
NO_TYPE = "No available node types can fulfill resource requests {'CPU': 1.0}*63"


@pytest.mark.parametrize(
    "opening, complaint, starting, minutes, reason",
    [
        ("autoscaler v2", f"{QUOTA}\n{NO_TYPE}", False, 2, "VcpuLimitExceeded"),
        ("autoscaler v2", QUOTA, True, 30, "VcpuLimitExceeded"),
        ("autoscaler v1", QUOTA, False, 30, "VcpuLimitExceeded"),
        ("autoscaler v2", f"{CAPACITY}\n{NO_TYPE}", False, 30, "InsufficientInstanceCapacity"),
        ("autoscaler v2", NO_TYPE, False, 2, "max_workers"),
        ("autoscaler v2", NO_TYPE, True, 30, None),
        ("autoscaler v2, type: readonly", NO_TYPE, False, 30, None),
    ],
)
def test_how_long_a_run_waits_depends_on_the_reason(tmp_path, opening, complaint, starting, minutes, reason):
    with open(tmp_path / "monitor.log", "w", buffering=1) as log:
        print(opening, "\nFailed to launch 1 nodes of type worker: an earlier run's trouble", file=log)
        autoscaler = Autoscaler(tmp_path, cpus=1)
        said = []
        while not (stop := autoscaler.note_no_node(Underway(asked=False, starting=starting))):
            print(complaint, file=log)
            said += autoscaler.beat()
    assert f"in {minutes} minutes" in stop
    if reason:
        assert len(said) == 1 and reason in said[0] and reason in stop
    else:
        assert not said


def test_an_autoscaler_that_crashed_is_quoted(tmp_path):
    autoscaler = Autoscaler(tmp_path, cpus=1)
    assert autoscaler.crash() is None
    (tmp_path / "monitor.err").write_text("Traceback (most recent call last):\n  ...\nImportError: no boto3\n")
    assert autoscaler.crash() == "ImportError: no boto3"
