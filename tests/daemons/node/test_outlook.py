import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from loadvane.daemons.node.history import CPU, MEMORY, SampleHistory, UsageHistory
from loadvane.daemons.node.outlook import Outlook, UsageForecast
from loadvane.daemons.node.outlook_updater import OutlookUpdater
from loadvane.forecast.live.targets import shape_for
from loadvane.forecast.paths.days import DAY, STEP, typical_days
from loadvane.host.signals import Sample

MONDAY = 20_003 * DAY  # a step
SAMPLE, SHAPE = Sample(cpus=1, total_mem=1, free_mem=1), shape_for(STEP, 3)


def usage_of(idle, dips=0.0, first=MONDAY):
    steps = np.arange(first, first + len(idle), dtype=np.int32)
    return UsageHistory(
        steps, np.column_stack([1 - idle, idle, idle]).astype(np.float32), np.full(len(idle), dips, np.float32)
    )


def outlook_of(updater, now=None):
    """`auto` forecasts `now`, or else the last step's values."""
    usage = updater.usage
    auto = np.ones((3, SHAPE.targets)) * (usage.means[-1, :, None] if now is None else now)
    return updater.outlook((usage.steps[-1] + 1.0) * STEP, SampleHistory(3), SHAPE, auto, SAMPLE)


def room(usage, hours, now=None):
    return outlook_of(OutlookUpdater(usage, 0), now).room(hours * 3600, 1)


def office(days, busy_on=lambda day: day % 7 < 5):
    """Busy from 9 to 17."""
    day, hour = np.divmod(np.arange(round(days * DAY)) / 12, 24)
    noise = np.random.default_rng(0).normal(0, 0.02, len(day))
    return np.where(busy_on(day) & (hour >= 9) & (hour < 17), 0.2, 0.9) + noise


def kinds_of(idle):
    usage = usage_of(idle)
    return typical_days(usage.steps, usage.means[:, CPU], (MONDAY + len(idle)) // DAY)


@pytest.mark.parametrize(("day", "low", "high"), [(21, 0, 0.1), (26, 0.75, 1)], ids=["Monday", "Saturday"])
def test_the_morning_knows_a_working_day_from_a_weekend(day, low, high):
    usage = usage_of(office(day + 7 / 24))
    assert room(usage, 1).cpu.chance(0.5) > 0.9
    assert low <= room(usage, 4).cpu.chance(0.5) <= high


def test_typical_days_are_found_and_a_holiday_is_matched_to_the_weekend():
    idle = office(23.5, busy_on=lambda day: (day % 7 < 5) & (day != 23))
    kinds = kinds_of(idle)
    for kind in kinds:
        assert len({day % 7 < 5 and day != 23 for day in kind.days - MONDAY // DAY}) == 1
    assert sum(kind.match for kind in kinds if kind.curve.min() > 0.7) > 0.95
    assert room(usage_of(idle), 4).cpu.expected == pytest.approx(0.9, abs=0.05)


def test_a_rising_load_is_expected_to_pass_its_record():
    idle = np.linspace(0.9, 0.3, 8 * DAY) + np.random.default_rng(0).normal(0, 0.002, 8 * DAY)
    assert room(usage_of(idle), 4).cpu.worst < idle.min()


def test_kinds_of_day_are_named_with_their_free_hours():
    kinds = kinds_of(office(28, busy_on=lambda day: (day % 7 < 5) & (day != 9)))
    assert {kind.name: kind.hours_above(0.7) for kind in kinds} == {"Weekdays": [(17, 9)], "Weekends": [(0, 24)]}
    assert [kind.hours_above(0.99) for kind in kinds] == [[], []]


def test_kinds_that_fall_on_the_same_weekdays_have_different_names():
    names = [kind.name for kind in kinds_of(office(28, busy_on=lambda day: day % 2 == 0))]
    assert names == ["Any day (lower)", "Any day (higher)"]


def test_chances_come_true_on_a_wandering_load():
    shocks = np.random.default_rng(1).normal(0, 0.01, 30 * DAY)
    idle = 0.6 + np.convolve(shocks, 0.97 ** np.arange(200))[: len(shocks)]
    moments = range(10 * DAY, len(idle) - 12, 24)
    forecasts, held = UsageForecast.of(np.array([idle[now - 10 * DAY : now] for now in moments])), []
    for row, now in enumerate(moments):
        forecast = forecasts.select([row] * 3)
        outlook = Outlook(forecast, SHAPE, np.full((3, SHAPE.targets), idle[now - 1]), SAMPLE)
        held.append(idle[now : now + 12].min() >= outlook.room(3600, 1).cpu.worst)
    assert 0.85 <= np.mean(held) <= 0.95


def test_a_sudden_load_that_only_auto_has_seen_counts_in_full():
    supply = room(usage_of(office(7.1)), 1, now=0.1).cpu
    assert supply.expected == pytest.approx(0.1, abs=0.03)
    assert supply.chance(0.5) < 0.05


@pytest.mark.parametrize(
    ("moving", "expected"),
    [([], [7, 4, 1]), ([CPU], [7, 4, 2, 0]), ([MEMORY], [7, 4, 3, 2, 1, 0])],
    ids=["calm", "CPU", "memory"],
)
def test_a_forecast_is_made_every_third_step_and_sooner_after_a_real_move(monkeypatch, moving, expected):
    idle, made, forecast = office(2.1), [], UsageForecast.of
    usage = usage_of(idle)
    usage.means[-4:, moving] = [[0.1], [0.6], [0.1], [0.6]]
    monkeypatch.setattr(UsageForecast, "of", lambda history: made.append(history.shape[1]) or forecast(history))
    updater = OutlookUpdater(UsageHistory(), 0)
    for steps in range(len(idle) - 7, len(idle) + 1):
        updater.usage = usage.select(slice(steps))
        assert [outlook_of(updater).known[CPU] for _ in range(2)] == [steps, steps]
    assert [len(idle) - steps for steps in made] == expected


def test_memory_must_be_free_at_every_moment():
    usage = usage_of(office(7.1), dips=0.4)
    assert room(usage, 1).memory.chance(0.7) < 0.05 < 0.9 < room(usage, 1).cpu.chance(0.7)


def test_a_nightly_dip_within_a_step_counts():
    usage = usage_of(office(14, busy_on=lambda day: day < 0))
    usage.dips[24::DAY] = 0.6
    assert room(usage, 4).memory.chance(0.6) < 0.3 < 0.9 < room(usage, 1).memory.chance(0.6)


def test_a_leak_is_followed_below_all_that_was_seen():
    idle = np.linspace(0.9, 0.3, 8 * DAY)
    assert room(usage_of(idle), 24).memory.chance(0.28) < 0.3


def test_a_machine_that_never_changes_is_sure_of_itself():
    supply = room(usage_of(np.full(8 * DAY, 0.75)), 48).cpu
    assert (supply.chance(0.74), supply.chance(0.76), supply.expected) == (0.995, 0, pytest.approx(0.75))


@settings(max_examples=40)
@given(st.integers(1, 4 * DAY), st.integers(0, DAY), st.floats(0, 0.9), st.floats(1 / 60, 48))
def test_any_history_gives_a_sound_answer(length, offset, lost, hours):
    random = np.random.default_rng(length)
    usage = usage_of(random.random(length) ** 4, first=MONDAY + offset)
    usage.means[:-1][random.random((length - 1, 3)) < lost / 2] = np.nan
    outlook = outlook_of(OutlookUpdater(usage.select(np.append(random.random(length - 1) >= lost, True)), 0))
    answer, seconds = outlook.room(hours * 3600, 1), np.nan_to_num(outlook.seconds_to_no_memory(), nan=1e9)
    assert answer.covered <= length * 300 / 4
    assert (np.diff(seconds, prepend=0) >= 0).all()
    for supply in (answer.cpu, answer.memory):
        assert 0 <= supply.expected <= 1
        assert (supply.stays_free is None) == (answer.covered == 0)
        if supply.stays_free:
            assert (np.diff([1, *supply.stays_free, 0]) <= 0).all()
