"""A hypervisor's pause is not charged as CPU time, and real work always is."""

import time

import pytest

from pairsweep.workers.system.pauses import Counters, paused_time
from pairsweep.workers.system.stopwatch import Stopwatch


def test_cpu_time_in_which_the_timer_stood_still_is_a_pause():
    assert paused_time(running=0.115, ticked=0.020, slices=2, tick=0.004) == pytest.approx(0.087)


def test_work_that_fits_between_ticks_is_no_pause():
    assert paused_time(running=0.150, ticked=0.0, slices=50, tick=0.004) == 0


def counters(*cores):
    """From each core's hundredths of a second: working, idle and stolen."""
    lines = [f"cpu{core} {working} 0 0 {idle} 0 0 0 {stolen} 0 0" for core, (working, idle, stolen) in enumerate(cores)]
    return Counters.parse("\n".join(["cpu  1 0 0 1 0 0 0 0 0 0", *lines, "intr 1 2 3 4 5 6 7 8 9"]).encode())


@pytest.mark.parametrize(
    ("second_core", "usable", "paused"),
    [
        ((130, 100, 0), {0, 1}, 0.21),
        ((130, 100, 0), {0}, 0),
        ((130, 120, 0), {0, 1}, 0),
        ((130, 100, 20), {0, 1}, 0),
        ((148, 100, 0), {0, 1}, 0),
        ((0, 0, 0), {0, 1}, 0),
    ],
    ids=["paused", "another's core", "idle", "reported as stolen", "rounding", "no counters"],
)
def test_time_that_a_core_cannot_account_for_is_a_pause(second_core, usable, paused):
    before = counters((100, 100, 0), (100, 100, 0))
    after = counters((110, 140, 0), second_core)
    assert after.paused_since(before, seconds=0.5, cores=usable) == pytest.approx(paused)


@pytest.mark.parametrize("burst", [0.0005, 0.003, 0.06])
def test_work_is_charged_in_full_however_it_is_cut_up(burst):
    def charged():
        stopwatch = Stopwatch()
        for _ in range(round(0.06 / burst)):
            until = time.thread_time() + burst
            while time.thread_time() < until:
                pass
            time.sleep(0.001)
        return stopwatch.read().charge(cpus=1)

    # A real pause may fall in one try.
    assert any(charged() >= 0.06 for _ in range(5))
