"""A job that goes on for as long as faults are dealt to its cluster, and the checks on what comes out."""

import json
import random
import signal
import time
from collections import Counter, defaultdict
from contextlib import suppress

import psutil
import pyarrow as pa
from cluster.chaos_jobs import JOBS
from project import wait_for

from pairsweep.orchestrator.store.folder import RunFolder
from pairsweep.orchestrator.store.status import read_status


class Chaos:
    def __init__(self, raylets, project, hurry, seeds, seed=0, job="timed"):
        """`hurry` is a path that nodes can see. Once it exists, rollouts take no time."""
        self.raylets, self.project, self._hurry = raylets, project, hurry
        self.random, self.dealt = random.Random(seed), Counter()
        self._struck = []
        self._words = JOBS[job].words(seeds)
        project.write(JOBS[job].files(hurry, seeds))
        self._drive(*self._words, "--out", "run")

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
        rows = self._rows("run")
        self.project.cli(*self._words, "--out", "laptop", "--no-ray")
        assert {row["status"] for row in rows} == {"ok"}, [row for row in rows if row["status"] != "ok"][:3]
        assert _outcomes(rows) == _outcomes(self._rows("laptop"))
        pairs = defaultdict(set)
        for row in rows:
            pairs[row["folder"], row["seed"]].add((row["node"], row["attempt"]))
        # A round of a search has many candidates, and only those on a clock have to run together.
        assert self._words[0] == "tune" or all(len(places) == 1 for places in pairs.values())
        return rows

    def log(self):
        return (self.project.path.parent / "chaos.log").read_text()

    def _rows(self, run):
        """A search keeps each round's rows in a folder of its own."""
        rows = []
        for file in (self.project.path / run / "rollouts").rglob("*.arrow"):
            table = pa.ipc.open_file(file.read_bytes()).read_all()
            rows += [row | {"folder": file.parent.name} for row in table.to_pylist()]
        return rows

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


def _outcomes(rows):
    return Counter((row["folder"], row["policy"], row["lane"], row["seed"], row["score"]) for row in rows)


def _is_there(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
