import itertools

import pytest

from harness.node import Clocks

YEAR = 365 * 86400


class Loop:
    """The daemon's loop, on clocks that a sleep moves."""

    def __init__(self):
        self.clocks = Clocks()
        self.clocks.offset += 3.3
        self.ticker = self.clocks.ticker(10)
        self.moments = []

    def tick(self):
        for _ in range(3):
            if tick := self.ticker.due():
                self.moments.append(self.clocks.steady)
                return tick
            self.clocks.steady += self.ticker.pause()
        raise AssertionError("a busy loop")


def test_ticks_fall_on_multiples_of_the_interval():
    loop = Loop()
    assert [loop.tick() for _ in range(2)] == [(180_000_001, 0, False), (180_000_002, 0, False)]
    assert loop.moments == pytest.approx([6.7, 16.7], abs=1e-3)


@pytest.mark.parametrize("asleep", [7200, 7204, 7207])
def test_a_suspend_brings_one_sample_and_no_burst(asleep):
    loop = Loop()
    before = loop.tick()
    loop.clocks.steady += asleep
    woken, following = loop.tick(), loop.tick()
    assert woken.missed == woken.slot - before.slot - 1 >= 719
    assert following == (woken.slot + 1, 0, False)
    assert loop.moments[-1] - loop.moments[-2] >= 5


@pytest.mark.parametrize("step", [3 * YEAR + 1.5, 27, 6])
def test_sampling_keeps_its_pace_through_a_clock_step_and_back(step):
    loop = Loop()
    ticks = [loop.tick()]
    for change in (step, -step):
        loop.clocks.offset += change
        ticks += [loop.tick(), loop.tick()]
    assert [tick.after_clock_step for tick in ticks] == [False, True, False, True, False]
    assert not any(tick.missed for tick in ticks)
    assert all(5 <= later - earlier <= 15 for earlier, later in itertools.pairwise(loop.moments))
