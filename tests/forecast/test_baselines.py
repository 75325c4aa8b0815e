import numpy as np
import pytest

from loadvane.forecast.baselines import predict_linear, repeat_last_day, track_record
from loadvane.forecast.quantities import Unit, query_units


def test_the_last_day_is_repeated_with_its_gaps_filled():
    history = np.array([[9, 1, 2, np.nan, 4], [np.nan, np.nan, np.nan, 5, 6]])
    assert repeat_last_day(history, 6 * 3600, 5).tolist() == [[1, 2, 2, 4, 1], [6, 6, 5, 6, 6]]


def test_the_line_is_that_of_least_squares_over_its_range():
    values = np.random.default_rng(0).normal(size=50).cumsum()
    values[[35, 49]] = np.nan
    known = [index for index in range(30, 50) if index not in (35, 49)]
    expected = np.polyval(np.polyfit(known, values[known], 1), [50, 51])
    np.testing.assert_allclose(predict_linear(values[None], 20, 2)[0], expected)


def test_no_line_is_drawn_through_a_sliver_of_its_range():
    assert predict_linear(np.array([[1.0, 2]]), 100, 2).tolist() == [[2, 2]]


def test_the_track_record_of_a_ramp_is_that_worked_out_by_hand():
    record = track_record(np.append(np.full(50, np.nan), np.arange(240.0)), 3600, 24)
    assert (record.ahead, record.last_day_error) == (86_400, 24)
    assert record.predict_linear_error == pytest.approx(0, abs=1e-9)
    assert record.error < 24


def test_the_track_record_is_made_without_the_values_that_it_scores():
    assert track_record(np.append(np.zeros(90), np.full(10, 6.0)), 3600, 10).error == pytest.approx(2)


def test_a_short_history_is_tested_less_far_ahead_or_not_at_all():
    assert track_record(np.arange(30.0), 60, 1000).ahead == 600
    assert track_record(np.arange(5.0), 60, 1000) is None


@pytest.mark.parametrize(
    ("query", "size", "typed", "unit"),
    [
        ('avail_bytes{mountpoint="/"}', 1e9, Unit.NUMBER, Unit.BYTES),
        ("rate(sent_bytes_total[5m])", 1e6, Unit.NUMBER, Unit.BYTES_PER_SECOND),
        ("rate(sent_bytes_total[5m]) * 8", 1e6, Unit.NUMBER, Unit.NUMBER),
        ("1 - avail_bytes / size_bytes", 0.5, Unit.NUMBER, Unit.SHARE),
        ("used / requested", 2.5, Unit.SHARE, Unit.SHARE),
        ("100 * used / size", 0.5, Unit.SHARE, Unit.PERCENT),
        ("gpu_utilisation", 70, Unit.SHARE, Unit.PERCENT),
    ],
)
def test_a_querys_unit(query, size, typed, unit):
    assert query_units(query, [size], typed) == [unit]
