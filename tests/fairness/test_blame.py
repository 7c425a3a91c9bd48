"""A fault of the world or of the machine is never a policy's row."""

import pytest

import pairsweep

WORLD = """
    import ctypes, sys, time
    def misbehave(how):
        {"hang": lambda: time.sleep(600), "crash": lambda: ctypes.string_at(0), "exit": sys.exit}[how]()
    class World:
        def __init__(self, how=None, at=None):
            self.how, self.at = how, at
        def initial(self, chance):
            if self.at == "start":
                misbehave(self.how)
            return 0
        def actions(self, state): return [0, 1]
        def step(self, state, action, chance):
            if state == self.at:
                misbehave(self.how)
            return state + action, action, False
    def old(state): return 0
    def new(state): return 1
    def crashes(state): return misbehave("crash") if state == 2 else 1
"""


def agents(*names):
    return {name: {"agent": f"p.py:{name}"} for name in names}


@pytest.mark.parametrize(
    ("how", "at", "said"),
    [("hang", 2, "hung"), ("crash", 2, "SIGSEGV"), ("crash", "start", "as it began"), ("exit", 2, "SystemExit")],
)
def test_a_world_that_hangs_or_dies_stops_the_run_and_is_named(project, sweep, how, at, said):
    problem = {"simulator": "p.py:World", "max_steps": 4, "params": {"how": how, "at": at}}
    sweep(WORLD, agents("old", "new"), problem=problem, seeds=3, deadline="500ms")
    stderr = project.cli("run", "--no-ray", "-j", 1, "--out", "run", status=1).stderr
    assert "problem: p.py:World" in stderr and said in stderr and "in misbehave" in stderr
    assert {row["status"] for row in project.rows()} <= {"ok"}


def test_an_agent_that_dies_in_a_sound_world_has_the_row(play):
    rows = play(WORLD, agents("old", "crashes"), problem={"simulator": "p.py:World", "max_steps": 4}, seeds=2)
    assert [row["status"] for row in rows["old"] + rows["crashes"]] == ["ok", "ok", "crash", "crash"]


def test_a_kill_for_the_memory_of_all_workers_is_run_again_on_fewer(project, sweep, monkeypatch):
    # A small machine, on which a rollout stands in for the kernel: it ends itself when another is at work.
    monkeypatch.setattr("pairsweep.workers.slot.memory.default_memory_limit", lambda: 400_000_000)
    source = """
        import fcntl, os, time
        def old(seed): return 0
        def new(seed):
            table = b"x" * 220_000_000
            with open("lock.log", "a") as lock:
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    print("killed", file=lock, flush=True)
                    os.kill(os.getpid(), 9)
                while not os.path.getsize("lock.log"):
                    time.sleep(0.01)
            return 1
    """
    sweep(source, {"old": "old", "new": "new"}, seeds=3, exclude=["lock.log"])
    pairsweep.run(project.path / "sweep.toml", out=project.path / "run", workers=2, ray=False)
    assert [row["score"] for row in project.rows()] == [1, 1, 1, 0, 0, 0]
    assert (project.path / "lock.log").read_text() == "killed\n"


def test_a_leak_passes_the_default_memory_limit_only_in_its_own_lane(project, sweep, monkeypatch):
    monkeypatch.setattr("pairsweep.workers.slot.memory.default_memory_limit", lambda: 150_000_000)
    source = """
        import time
        KEPT = []
        def old(seed): return time.sleep(0.12) or 0
        def new(seed):
            KEPT.append(b"x" * 70_000_000)
            return time.sleep(0.12) or 0
    """
    sweep(source, {"old": "old", "new": "new"}, seeds=3, budgets=["5s"])
    pairsweep.run(project.path / "sweep.toml", out=project.path / "run", workers=1, ray=False)
    assert {(row["policy"], row["status"]) for row in project.rows() if row["status"] != "ok"} == {("new", "memory")}
