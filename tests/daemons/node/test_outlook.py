import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from loadvane.daemons.node.history import CPU, UsageHistory
from loadvane.daemons.node.outlook import Outlook
from loadvane.forecast.paths.days import DAY
from loadvane.host.signals import Sample

MONDAY = 20_003 * DAY  # a step
SAMPLE = Sample(cpus=1, total_mem=1, free_mem=1)


def usage_of(idle, dips=0.0, first=MONDAY):
    steps = np.arange(first, first + len(idle), dtype=np.int32)
    return UsageHistory(
        steps, np.column_stack([1 - idle, idle, idle]).astype(np.float32), np.full(len(idle), dips, np.float32)
    )


def room(usage, hours, now=None, before=None):
    outlook = Outlook(usage, int(usage.steps[-1]) + 1, before)
    near = usage.means[-1, :, None].repeat(3, axis=1) if now is None else np.full((3, 3), now)
    return outlook.room(hours * 3600, 1, near, SAMPLE)


def office(days, busy_on=lambda day: day % 7 < 5):
    """Busy from 9 to 17."""
    day, hour = np.divmod(np.arange(round(days * DAY)) / 12, 24)
    noise = np.random.default_rng(0).normal(0, 0.02, len(day))
    return np.where(busy_on(day) & (hour >= 9) & (hour < 17), 0.2, 0.9) + noise


@pytest.mark.parametrize(("day", "low", "high"), [(21, 0, 0.1), (26, 0.75, 1)], ids=["Monday", "Saturday"])
def test_the_morning_knows_a_working_day_from_a_weekend(day, low, high):
    usage = usage_of(office(day + 7 / 24))
    assert room(usage, 1).cpu.chance(0.5) > 0.9
    assert low <= room(usage, 4).cpu.chance(0.5) <= high


def test_typical_days_are_found_and_a_holiday_is_matched_to_the_weekend():
    usage = usage_of(office(23.5, busy_on=lambda day: (day % 7 < 5) & (day != 23)))
    outlook = Outlook(usage, MONDAY + len(usage.steps))
    kinds = outlook.habits[CPU].days.typical()
    for kind in kinds:
        assert len({day % 7 < 5 and day != 23 for day in kind.days - MONDAY // DAY}) == 1
    assert sum(match for kind, match in zip(kinds, outlook.matches[CPU], strict=True) if kind.curve.min() > 0.7) > 0.95
    assert room(usage, 4).cpu.expected == pytest.approx(0.9, abs=0.05)


def test_chances_come_true_on_a_wandering_load():
    shocks = np.random.default_rng(1).normal(0, 0.01, 30 * DAY)
    idle = 0.6 + np.convolve(shocks, 0.97 ** np.arange(200))[: len(shocks)]
    held, outlook = [], None
    for now in range(10 * DAY, len(idle) - 12, 12):
        outlook = Outlook(usage_of(idle[:now]), MONDAY + now, outlook)
        supply = outlook.room(3600, 1, np.full((3, 3), idle[now - 1]), SAMPLE).cpu
        held.append(idle[now : now + 12].min() >= supply.worst)
    assert 0.85 <= np.mean(held) <= 0.95


def test_news_from_auto_overrides_the_habits():
    assert room(usage_of(office(7.1)), 1, now=0.1).cpu.expected == pytest.approx(0.1, abs=0.03)


def test_memory_must_be_free_at_every_moment():
    usage = usage_of(office(7.1), dips=0.4)
    assert room(usage, 1).memory.chance(0.7) < 0.05 < 0.9 < room(usage, 1).cpu.chance(0.7)


def test_a_leak_is_followed_below_all_that_was_seen():
    idle = np.linspace(0.9, 0.3, 8 * DAY)
    assert room(usage_of(idle), 24).memory.chance(0.28) < 0.3


def test_a_machine_that_never_changes_is_sure_of_itself():
    supply = room(usage_of(np.full(8 * DAY, 0.75)), 48).cpu
    assert (supply.chance(0.74), supply.chance(0.76), supply.expected) == (0.995, 0, pytest.approx(0.75))


@given(st.integers(1, 4 * DAY), st.integers(0, DAY), st.floats(0, 0.9), st.floats(1 / 60, 48))
def test_any_history_gives_a_sound_answer(length, offset, lost, hours):
    random = np.random.default_rng(length)
    usage = usage_of(random.random(length) ** 4, first=MONDAY + offset)
    usage.means[:-1][random.random((length - 1, 3)) < lost / 2] = np.nan
    answer = room(usage.select(np.append(random.random(length - 1) >= lost, True)), hours)
    assert answer.covered <= length * 300 / 4
    for supply in (answer.cpu, answer.memory):
        assert 0 <= supply.expected <= 1
        assert (supply.stays_free is None) == (answer.covered == 0)
        if supply.stays_free:
            assert (np.diff([1, *supply.stays_free, 0]) <= 0).all()
