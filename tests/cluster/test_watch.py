import signal

import pytest
from project import wait_for

pytestmark = pytest.mark.xdist_group("cluster")


def test_watch_tells_a_slow_driver_from_a_dead_one_and_sees_the_end(project, tmp_path):
    policy = """
        import os, time
        def run(seed):
            while seed > 1 and not os.path.exists("go"):
                time.sleep(0.02)
            return seed
    """
    project.write({"a.py": policy})
    driver = project.spawn("compare", "a.py:run", "a.py:run", "-n", 5, "--out", "run", "--no-ray", "-j", 1)
    wait_for(project.rows)
    log = tmp_path / "log"
    with open(log, "w") as file:
        watch = project.spawn("watch", "run", stderr=file)
    wait_for(lambda: "of 10 rollouts" in log.read_text())
    driver.send_signal(signal.SIGSTOP)
    wait_for(lambda: "alive, but slow or suspended" in log.read_text())
    driver.kill()
    driver.communicate()
    watch.communicate()
    assert watch.returncode == 1 and "has no driver" in log.read_text() and "pairsweep resume run" in log.read_text()

    (project.path / "go").touch()
    project.cli("resume", "run")
    assert "All 10 rollouts are finished" in project.cli("watch", "run").stdout
