"""A hypervisor's pause is not charged as CPU time, and real work always is."""

import time

import pytest

from pairsweep.workers.system.stopwatch import Stopwatch, paused_time


def test_cpu_time_in_which_the_timer_stood_still_is_a_pause():
    assert paused_time(running=0.115, ticked=0.020, switches=1, tick=0.004) == pytest.approx(0.087)


def test_work_that_fits_between_ticks_is_no_pause():
    assert paused_time(running=0.150, ticked=0.0, switches=50, tick=0.004) == 0


@pytest.mark.parametrize("burst", [0.0005, 0.003, 0.06])
def test_work_is_charged_in_full_however_it_is_cut_up(burst):
    def charged():
        stopwatch = Stopwatch()
        for _ in range(round(0.06 / burst)):
            until = time.thread_time() + burst
            while time.thread_time() < until:
                pass
            time.sleep(0.001)
        return stopwatch.read().cpu

    # A real pause may fall in one try.
    assert any(charged() >= 0.06 for _ in range(5))
