import numpy as np
import pytest

from loadvane.forecast.paths.similar_days import SimilarDays
from loadvane.forecast.paths.window import Window


def window_ending_on_a_friday(step):
    day = np.arange(round(26 * 86400 / step)) * step // 86400
    return Window(np.where(day % 7 < 5, 10.0, 1.0)[None], step)


def test_the_weekend_ahead_is_taken_from_weekends_and_monday_from_weekdays():
    window = window_ending_on_a_friday(3600)
    found = window.at(SimilarDays(window).back("weekday", np.array([12, 36, 60, 180])))[0]
    assert (window.centre + window.scale * found).round(3).tolist() == [[1] * 5, [1] * 5, [10] * 5, [1] * 5]


@pytest.mark.parametrize("step", [60, 420, 3600, 86400])
@pytest.mark.parametrize("model", ["last day", "weekday"])
def test_a_check_of_the_past_reads_only_samples_before_it(step, model):
    ahead = np.arange(-round(20 * 86400 / step), round(20 * 86400 / step))
    back = SimilarDays(window_ending_on_a_friday(step)).back(model, ahead)
    assert (back >= np.maximum(1 - ahead, 0)[:, None]).all()
