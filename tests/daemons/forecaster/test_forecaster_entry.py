"""One entry over simulated time."""

import math
import os
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest

from harness.forecaster import START, SimulatedEntry
from harness.series_source import DAY, SeriesSource
from loadvane.common.errors import InputError
from loadvane.daemons.forecaster import accuracy
from loadvane.daemons.forecaster.entry import read_limits
from loadvane.daemons.forecaster.history import LENGTH, SeriesHistories, by_key
from loadvane.daemons.forecaster.settings import EntrySpec, Shard
from loadvane.daemons.forecaster.state import delete_unused
from loadvane.prometheus.client import Point, PrometheusError, Series


@pytest.fixture(autouse=True)
def few_replays(monkeypatch):
    monkeypatch.setattr(accuracy, "_REPLAYS", 2)


class Function(SeriesSource):
    """One series, from a function of the seconds since START."""

    def __init__(self, function, labels=None):
        super().__init__(1)
        self.function, self.own = function, labels

    def values(self, numbers, times):
        return np.array([self.function(times - START)], float)

    def labels(self, number):
        return self.own or {}


def assert_whole(entry, source):
    times = np.arange(entry.histories.end - LENGTH + 1, entry.histories.end + 1) * 300
    truth = source.values(range(source.count), times).astype(np.float32)
    assert sorted(row.tobytes() for row in entry.histories.rows.values()) == sorted(row.tobytes() for row in truth)


def test_history_is_fetched_once_and_then_only_what_is_new(tmp_path):
    entry = SimulatedEntry(source := SeriesSource(2), tmp_path).run()
    assert sum(samples for *_, samples in source.requests) <= 2 * (LENGTH + 3)
    source.requests.clear()
    for _ in range(5):
        entry.run(60)
    assert sorted(samples for *_, samples in source.requests) == [2] * 5 + [6]
    assert_whole(entry, source)


def test_a_restart_serves_the_stored_forecasts_without_prometheus(tmp_path):
    before = SimulatedEntry(source := SeriesSource(2), tmp_path).run().run(3 * 3600)
    source.error = "away"
    after = SimulatedEntry(source, tmp_path, before.now + 60).run()
    for name in ("forecast", "peak", "expected", "error_ratio"):
        assert after.metrics(f"loadvane_series_{name}") == pytest.approx(before.metrics(f"loadvane_series_{name}"))
    source.error, source.requests = "", []
    assert_whole(after.run(300), source)
    assert min(start for start, *_ in source.requests) > before.now - 900


def test_an_absent_prometheus_ends_the_forecasts_and_keeps_the_history(tmp_path):
    entry = SimulatedEntry(source := SeriesSource(2), tmp_path).run()
    source.error = "away"
    assert entry.run(60).metrics("loadvane_series_peak")
    assert (entry.health("entry_up"), entry.snapshot.error) == (0, "away")
    assert not entry.run(300).metrics("loadvane_series_peak")
    assert entry.metrics("loadvane_series_forecast")
    assert not [name for name in entry.run(600).metrics() if "mountpoint" in name]
    entry.run(3 * DAY)
    source.error = ""
    assert_whole(entry.run(), source)
    assert (entry.health("entry_up"), entry.health("series")) == (1, 2)


def test_forecasts_expire_while_a_request_hangs(tmp_path):
    entry = SimulatedEntry(SeriesSource(1), tmp_path).run()
    entry.now += 1000
    assert (entry.health("entry_up"), entry.health("series"), entry.metrics("loadvane_series_value")) == (0, 0, {})


def test_history_outlives_a_prometheus_that_lost_its_data(tmp_path):
    entry = SimulatedEntry(source := SeriesSource(2), tmp_path).run()
    source.count = 0
    assert entry.run(3 * DAY).health("series") == 0
    source.count = 2
    assert entry.run(300).health("series") == 2
    assert all(np.isfinite(row).sum() > 24 * 288 for row in entry.histories.rows.values())


@pytest.mark.parametrize("refuses", [lambda start, end: end - start > DAY, lambda start, _: start < START - 9 * DAY])
def test_a_server_that_refuses_long_or_old_ranges_still_gives_forecasts(tmp_path, refuses):
    class Strict(SeriesSource):
        def times(self, start, end, step):
            if refuses(start, end):
                raise PrometheusError("too many samples")
            return super().times(start, end, step)

    entry = SimulatedEntry(Strict(1), tmp_path)
    for _ in range(40):
        entry.run()
    assert entry.health("series") == 1
    assert np.isfinite(*entry.histories.rows.values()).sum() > 8 * 288


def test_the_peak_follows_a_surge_within_a_minute(tmp_path):
    entry = SimulatedEntry(Function(lambda ahead: np.where(ahead > 0, 0.95, 0.2)), tmp_path).run()
    assert max(entry.metrics("loadvane_series_peak").values()) < 0.3
    assert set(entry.run(60).metrics("loadvane_series_peak").values()) == {0.95}
    assert list(entry.metrics("loadvane_series_seconds_to_limit").values()) == [0, 0, 0]


def test_the_expected_band_does_not_follow_a_surge_for_an_hour(tmp_path):
    entry = SimulatedEntry(Function(lambda ahead: np.where(ahead > 0, 5, 1) + np.sin(ahead) / 20), tmp_path).run()
    for _ in range(11):
        assert max(entry.run(300).metrics("loadvane_series_expected").values()) < 2
    for _ in range(4):
        entry.run(300)
    assert max(entry.metrics("loadvane_series_expected").values()) > 4


def test_the_time_to_a_limit_below_counts_down_from_the_scrape(tmp_path):
    entry = SimulatedEntry(Function(lambda ahead: 1e9 - ahead * 1e4), tmp_path, limit=0, above=False).run()
    name = 'loadvane_series_seconds_to_limit{chance="0.5",forecast="disks"}'
    assert (first := entry.metrics()[name]) == pytest.approx(1e5, rel=0.15)
    entry.now += 45
    assert entry.metrics()[name] == first - 45


def test_a_short_daily_spike_is_in_the_peak_of_a_day(tmp_path):
    entry = SimulatedEntry(
        Function(lambda ahead: 0.1 + 0.7 * (np.abs(ahead % DAY - 12.5 * 3600) < 600)), tmp_path
    ).run()
    peak = entry.metrics()['loadvane_series_peak{forecast="disks",quantile="0.5",window="1d"}']
    assert peak == pytest.approx(0.8, abs=0.1)


def test_scores_have_no_look_ahead(tmp_path):
    """A jump that nothing announces must be missed, both in the fetched history and live."""
    entry = SimulatedEntry(
        Function(lambda ahead: 1 + (ahead > -1800) + 2.0 * (ahead > 1800)), tmp_path, horizons=(3600,)
    )
    (score,) = entry.run().snapshot.scores
    assert (score.count, score.error_ratio, score.coverage) == (1, pytest.approx(1), 0)
    (score,) = entry.run(3600).snapshot.scores
    assert (score.count, score.error_ratio) == (2, pytest.approx((1 + 2) / (1 + 3), abs=0.25))


def test_two_shards_give_the_forecasts_of_one(tmp_path):
    def series(name, shard):
        found = SimulatedEntry(SeriesSource(8), tmp_path / name, shard=shard, limit=0.4).run().run(300).metrics()
        return {name: value for name, value in found.items() if "mountpoint" in name}

    whole, first, second = series("all", (0, 1)), series("a", (0, 2)), series("b", (1, 2))
    assert 0 < len(first) == len(whole) - len(second) < len(whole)
    # The network computes in float32, whose rounding depends on the batch. Times are whole seconds.
    close = {name: pytest.approx(value, rel=1e-5, abs=2 * ("seconds" in name)) for name, value in whole.items()}
    assert first | second == close


def test_the_cap_keeps_the_same_series_and_a_higher_one_fetches_the_rest(tmp_path):
    entry = SimulatedEntry(source := SeriesSource(4), tmp_path, max_series=2).run()
    kept, source.count = set(entry.histories.rows), 6
    assert set(entry.run(300).histories.rows) == kept
    assert (entry.health("series"), entry.health("series_dropped")) == (2, 4)
    entry = SimulatedEntry(source, tmp_path, entry.now, max_series=6).run()
    assert (entry.health("series"), entry.health("series_dropped")) == (6, 0)
    assert_whole(entry, source)


def test_series_that_are_gone_take_bounded_room():
    histories, source = SeriesHistories(), SeriesSource(200, lifetime=5 * DAY)
    for day in range(30):
        histories.advance(end := START // 300 + 288 * day)
        histories.add_recent(by_key(source.range("", end * 300, end * 300, 300), Shard()), 1000)
    assert (len(histories.alive()), len(histories.rows), len(histories.labels)) == (200, 350, 350)


def test_labels_stay_text_and_never_clash_with_ours(tmp_path):
    labels = {"__name__": "x", "quantile": "0.99", "k8s.pod": 'a"\\\n%s', "forecast": "é"}
    entry = SimulatedEntry(Function(np.ones_like, labels), tmp_path).run()
    shown = 'exported_forecast="é",exported_quantile="0.99",forecast="disks",k8s_pod="a"\\\n%s"'
    assert entry.metrics("loadvane_series_value") == {f"loadvane_series_value{{{shown}}}": 1}


def test_values_that_are_not_numbers_are_gaps(tmp_path):
    entry = SimulatedEntry(Function(lambda ahead: np.resize([2, np.inf, 2, np.nan, 2, 1e300], len(ahead))), tmp_path)
    assert set(entry.run().metrics("loadvane_series_forecast").values()) == {2}


def test_metrics_with_the_same_labels_are_refused():
    one = np.ones(1)
    with pytest.raises(InputError, match=r'several metrics have the labels \{a="b"\}'):
        by_key([Series({"__name__": name, "a": "b"}, one, one) for name in "xy"], Shard())


def test_a_query_gives_limits_by_the_labels_in_common():
    class Limits:
        def instant(self, *_):
            found = [({"region": "eu", "job": "quota"}, 5), ({"region": "us", "job": "quota"}, 7)]
            return [Point(labels, level) for labels, level in found]

    spec, series = EntrySpec("a", "a", "quota"), [{"region": "us", "pod": "a"}, {"region": "eu"}, {"region": "cn"}]
    np.testing.assert_equal(read_limits(Limits(), spec, series, 0), [7, 5, math.nan])
    with pytest.raises(InputError, match=r'gives 2 limits for \{pod="a"\}'):
        read_limits(Limits(), spec, [{"pod": "a"}], 0)


@pytest.mark.parametrize("name", ["disks.history", "disks.recent"])
@pytest.mark.parametrize(
    "damage", [lambda data: data[:-100], lambda data: data.replace(b"/srv/", b"/SRV/"), lambda _: b""]
)
def test_a_damaged_file_is_set_aside(tmp_path, name, damage):
    SimulatedEntry(source := SeriesSource(1), tmp_path).run()
    (tmp_path / name).write_bytes(damage((tmp_path / name).read_bytes()))
    assert_whole(SimulatedEntry(source, tmp_path).run(600), source)
    assert len(list(tmp_path.glob(f"{name}.damaged-*"))) == 1


def test_a_newer_format_is_refused_and_left_alone(tmp_path):
    with zipfile.ZipFile(tmp_path / "disks.history", "w") as archive:
        archive.writestr("header.json", '{"version": 2}')
    with pytest.raises(InputError, match="has format 2"):
        SimulatedEntry(SeriesSource(1), tmp_path).files.check_version()
    assert (tmp_path / "disks.history").exists()


def test_another_query_starts_afresh(tmp_path):
    SimulatedEntry(SeriesSource(3), tmp_path).run()
    assert_whole(SimulatedEntry(source := SeriesSource(1), tmp_path, query="other").run(), source)


def test_a_failure_to_save_is_counted_and_forecasts_go_on(tmp_path):
    entry = SimulatedEntry(SeriesSource(1), tmp_path / "state")
    (tmp_path / "state").rmdir()
    assert (entry.run().health("save_failures_total"), entry.health("entry_up"), entry.health("series")) == (1, 1, 1)


def test_only_old_files_of_removed_entries_are_deleted(tmp_path):
    for name in ("kept.history", "old.history", "new.history"):
        (tmp_path / name).touch()
        os.utime(tmp_path / name, None if name == "new.history" else (0, 0))
    delete_unused(tmp_path, {"kept"})
    assert {path.name for path in tmp_path.iterdir()} == {"kept.history", "new.history"}


def test_files_of_format_1_open_whole(tmp_path):
    shutil.copytree(Path(__file__).with_name("version1"), tmp_path, dirs_exist_ok=True)
    (source := SeriesSource(1)).error = "away"
    entry = SimulatedEntry(source, tmp_path, START + 3600).run()
    assert_whole(entry, source)
    assert len(entry.metrics("loadvane_series_forecast")) == 9
    assert entry.snapshot.scores[0].count > 0
