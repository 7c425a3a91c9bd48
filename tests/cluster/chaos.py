"""A timed sweep that goes on for as long as faults are dealt to its cluster, and the checks on what comes out."""

import json
import random
import signal
import time
from collections import Counter, defaultdict
from contextlib import suppress

import psutil
from project import wait_for

from pairsweep.orchestrator.store.folder import RunFolder
from pairsweep.orchestrator.store.status import read_status

POLICIES = """
    import os, random, time

    def play(seed, bonus):
        time.sleep(0 if os.path.exists({hurry!r}) else 0.05)
        with open("weights.bin") as weights:
            return random.random() + seed % 5 + bonus * float(weights.read())
"""
SWEEP = """
    baseline = "old"
    seeds = {seeds}
    budgets = ["1s"]
    deadline = "4s"
    [policies.old]
    rollout = "policies.py:play"
    params = {{ bonus = 0 }}
    [policies.new]
    rollout = "policies.py:play"
    params = {{ bonus = 1 }}
"""


class Chaos:
    def __init__(self, raylets, project, hurry, seeds, seed=0):
        """`hurry` is a path that nodes can see. Once it exists, rollouts take no time."""
        self.raylets, self.project, self._hurry = raylets, project, hurry
        self.random, self.dealt = random.Random(seed), Counter()
        self._struck = []
        texts = {"policies.py": POLICIES.format(hurry=str(hurry)), "sweep.toml": SWEEP.format(seeds=seeds)}
        project.write(texts | {"weights.bin": "0.25"})
        self._drive("run", "sweep.toml", "--out", "run")

    def deal(self, *faults):
        """These faults, one right after another, once the sweep has recovered from the last ones."""
        self.await_progress()
        for fault in faults:
            if getattr(self, fault)() is not False:
                self.dealt[fault] += 1

    def await_progress(self):
        """Until every node is working, and rollouts have finished since."""

        def progress():
            assert self._driver.poll() is None, self.log()
            status = read_status(RunFolder(self.project.path / "run"))
            return status.progress if status and status.written_at > began else None

        def all_working():
            names = now.slots_by_node if (now := progress()) else ()
            working = (any(node.ran({"node": name}) for name in names) for node in self.raylets.nodes)
            return all(working) and not any(map(_is_there, self._struck)) and now

        began = time.time()
        before = wait_for(all_working, 600).finished
        wait_for(lambda: (now := progress()) and now.finished > before, 200)

    def kill_slot(self):
        return self._strike("ray::SlotActor", psutil.Process.kill)

    def kill_node_actor(self):
        return self._strike("ray::NodeActor", psutil.Process.kill)

    def freeze_slot(self):
        return self._strike("ray::SlotActor", psutil.Process.suspend)

    def kill_node(self):
        self.raylets.kill(self.random.choice(self.raylets.nodes))

    def add_node(self):
        self.raylets.add()

    def kill_driver(self):
        self._driver.kill()
        self._driver.communicate()
        self._drive("resume", "run")

    def freeze_node_past_deadline(self):
        node = self.random.choice(self.raylets.nodes)
        node.signal(signal.SIGSTOP)
        time.sleep(4.5)
        node.signal(signal.SIGCONT)

    def freeze_node_until_noticed(self):
        node = self.random.choice(self.raylets.nodes)
        notice = f"{node.identity[-6:]} did not answer"
        before = self.log().count(notice)
        node.signal(signal.SIGSTOP)
        wait_for(lambda: self.log().count(notice) > before)
        node.signal(signal.SIGCONT)

    def finish_with_a_frozen_node(self):
        self.await_progress()
        node = self.random.choice(self.raylets.nodes)
        node.signal(signal.SIGSTOP)
        self.dealt["freeze_node_for_good"] += 1
        self._hurry.touch()
        try:
            report, _ = self._driver.communicate()
            assert self._driver.returncode == 0 and json.loads(report)["complete"], self.log()
        finally:
            node.signal(signal.SIGCONT)

    def check(self):
        """Returns the cluster's rows."""
        rows = self.project.rows()
        self.project.cli("run", "sweep.toml", "--out", "laptop", "--no-ray")

        def outcomes(rows):
            return [(row["policy"], row["seed"], row["status"], row["score"]) for row in rows]

        assert {row["status"] for row in rows} == {"ok"}, [row for row in rows if row["status"] != "ok"][:3]
        assert outcomes(rows) == outcomes(self.project.rows("laptop"))
        pairs = defaultdict(set)
        for row in rows:
            pairs[row["seed"]].add((row["node"], row["attempt"]))
        assert all(len(places) == 1 for places in pairs.values())
        return rows

    def log(self):
        return (self.project.path.parent / "chaos.log").read_text()

    def _drive(self, *words):
        with open(self.project.path.parent / "chaos.log", "a") as log:
            self._driver = self.project.spawn(*words, "--json", "--ray", self.raylets.address, stderr=log)

    def _strike(self, title, how):
        actors = [actor for node in self.raylets.nodes for actor in node.processes(title) if actor not in self._struck]
        with suppress(IndexError, psutil.NoSuchProcess):
            how(actor := self.random.choice(actors))
            self._struck.append(actor)
            return True
        return False


def _is_there(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
