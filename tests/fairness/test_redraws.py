"""No runner keeps its place in memory, which would be a lasting advantage."""

import json
import subprocess
import sys

import pytest

from pairsweep.workers.host import redraws
from pairsweep.workers.host.redraws import Redraws

FRAMES = """
import ctypes, json, os, random, resource, threading, time
import numpy as np
from pairsweep.workers.host.pages import move_pages
from pairsweep.workers.host.redraws import Redraws

def frames(block):
    with open("/proc/self/pagemap", "rb", buffering=0) as table:
        table.seek(np.frombuffer(block, np.uint8).ctypes.data // 4096 * 8)
        return np.frombuffer(table.read(len(block) // 4096 * 8), np.uint64) & np.uint64(2**55 - 1)
"""
BULK_PROBE = f"""{FRAMES}
block = bytearray(b"x" * 70 * 2**20)
interpreter = (ctypes.c_char * 4096).from_address(id(int))
before = [(own, frames(own)) for own in (block, interpreter)]
assert move_pages(random.Random(), with_bulk=False)
stayed = [float((frames(own) == then).mean()) if then.any() else None for own, then in before]
if not os.fork():
    os._exit(block.count(b"x") != len(block))
print(json.dumps([*stayed, os.wait()[1]]))
"""
# The megabytes that are written again after each redraw show whether that costs the policy any faults.
PROBE = f"""{FRAMES}
def huge():
    return [line for line in open("/proc/self/smaps_rollup") if "AnonHuge" in line]

threading.Thread(target=time.sleep, args=(60,), daemon=True).start()
block = bytearray(b"x" * 70 * 2**20)
table = np.ones(2**20)
before, huge_before = frames(block), huge()
Redraws().redraw()
faults = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
np.frombuffer(block, np.uint8)[::4096] += 1
table += 1
faults = resource.getrusage(resource.RUSAGE_SELF).ru_minflt - faults
stayed = float((frames(block) == before).mean()) if before.any() else None
print(json.dumps([stayed, faults, huge() == huge_before, block.count(b"y"), len(block) // 4096]))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux moves pages")
def test_a_large_process_with_threads_moves_at_no_cost_to_its_next_rollout():
    probe = subprocess.run([sys.executable, "-c", PROBE], check=True, capture_output=True)
    stayed, faults, kept_huge_pages, written, pages = json.loads(probe.stdout)
    assert written == pages and kept_huge_pages
    assert faults < pages / 5
    if stayed is not None:  # only root is told where a page lies
        assert stayed < 0.05


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux moves pages")
def test_a_move_without_the_bulk_leaves_it_in_place_and_whole_for_the_policys_own_forks():
    probe = subprocess.run([sys.executable, "-c", BULK_PROBE], check=True, capture_output=True)
    bulk_stayed, interpreter_stayed, forks_status = json.loads(probe.stdout)
    assert forks_status == 0
    if bulk_stayed is not None:
        assert bulk_stayed > 0.9 and not interpreter_stayed


@pytest.mark.parametrize(("slow_moves", "whole_moves"), [(1, 12), (12, 5)])
def test_one_slow_move_leaves_no_runner_in_its_place(monkeypatch, slow_moves, whole_moves):
    moves = []

    def move(draws, with_bulk):
        moves.append(with_bulk)
        return True

    monkeypatch.setattr(redraws, "move_pages", move)
    monkeypatch.setattr(redraws, "thread_time", lambda: 60 * sum(moves[:slow_moves]))
    runner = Redraws()
    for _ in range(12):
        runner.redraw()
    assert moves == [True] * whole_moves + [False] * (12 - whole_moves)


def test_no_kind_of_object_keeps_its_place_in_a_page():
    runner = Redraws()
    places = []
    for number in range(100):
        runner._stir_heap()
        # From Python's pools, its lists of free objects, malloc's caches, and malloc's bins.
        objects = number + 10**6, {}, b"x" * (700 + number % 2), b"x" * (4600 + number % 2)
        places.append([id(thing) % 4096 for thing in objects])
        del objects
    assert min(len(set(column)) for column in zip(*places, strict=True)) > 10
