"""The forecaster as a process, beside real servers."""

import time

import pytest
from prometheus_client.parser import text_string_to_metric_families

from harness.exporters import DAY, FULL_IN, fleet_history
from harness.processes import daemon, eventually
from harness.prometheus import Prometheus

pytestmark = pytest.mark.xdist_group("forecaster")


def samples(server, name, **wanted):
    families = text_string_to_metric_families(server.get("/metrics").text)
    found = (sample for family in families for sample in family.samples if sample.name == name)
    return [sample for sample in found if wanted.items() <= sample.labels.items()]


def wait_for_forecasts(forecaster):
    def ready():
        return all(
            entry["ready"] and entry["accuracy"] for entry in forecaster.get("/api/v1/forecasts").json()["entries"]
        )

    eventually(lambda: time.sleep(0.3) or ready(), 240)


@pytest.fixture(scope="module")
def now():
    return int(time.time())


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory, now):
    with Prometheus(tmp_path_factory.mktemp("prometheus"), history=fleet_history(now)) as server:
        yield server


@pytest.fixture(scope="module")
def forecaster(prometheus, tmp_path_factory):
    with daemon(
        "forecaster", "--prometheus.url", prometheus.url, "--state.dir", tmp_path_factory.mktemp("state")
    ) as one:
        wait_for_forecasts(one)
        yield one


def check_disks(forecaster, now):
    left = samples(forecaster, "loadvane_series_seconds_to_limit", forecast="filesystems")
    print("seconds to the limit:", [(one.labels["mountpoint"], one.labels["chance"], one.value) for one in left])
    assert {one.labels["mountpoint"] for one in left} == {"/var"}
    early, likely, late = (one.value for one in left)
    assert early <= likely <= late
    assert likely == pytest.approx(now + FULL_IN - time.time(), rel=0.15)


def test_a_filling_disk_gets_its_time_and_a_rotating_one_none(forecaster, now):
    check_disks(forecaster, now)


def test_presets_give_shares_of_what_matters_and_keep_the_fleets_labels(forecaster):
    values = samples(forecaster, "loadvane_series_value")
    telling = ("mountpoint", "persistentvolumeclaim", "direction", "resource")
    found = {(one.labels["forecast"], *filter(None, map(one.labels.get, telling))): one.value for one in values}
    assert len(found) == len(values)
    assert found == {
        ("filesystems", "/var"): pytest.approx(0.84, abs=0.01),
        ("filesystems", "/var/log"): pytest.approx(0.7, abs=0.21),
        ("filesystems", "/boot/efi"): pytest.approx(0.1),
        ("inodes", "/var"): 0.25,
        ("inodes", "/var/log"): 0.25,
        ("volumes", "data"): pytest.approx(0.6),
        ("memory",): pytest.approx(0.5, abs=0.15),
        ("cpu",): pytest.approx(0.35, abs=0.27),
        ("network", "receive"): pytest.approx(0.2),
        ("network", "transmit"): pytest.approx(0.4),
        ("pressure", "cpu"): pytest.approx(0.03),
        ("pressure", "memory"): pytest.approx(0.01),
        ("pressure", "io"): pytest.approx(0.02),
        ("cluster_cpu",): 0.25,
        ("cluster_memory",): 0.25,
    }
    assert all((one.labels["cluster"], one.labels["team"]) == ("eu", "a") for one in values)
    assert [one.value for one in samples(forecaster, "loadvane_forecaster_entry_up")] == [1] * 9


def test_accuracy_is_there_from_the_start(forecaster):
    ratios = samples(forecaster, "loadvane_series_error_ratio", forecast="filesystems")
    assert {one.labels["horizon"] for one in ratios if one.value < 1} >= {"1h", "1d"}


def test_the_path_comes_back_through_remote_read(forecaster, now, tmp_path):
    source = {
        "url": f"{forecaster.url}/api/v1/read",
        "read_recent": True,
        "required_matchers": {"__name__": "loadvane_series_path"},
        "filter_external_labels": False,
    }
    config = {"remote_read": [source], "global": {"external_labels": {"site": "x"}}}
    with Prometheus(tmp_path, config=config) as reader:
        query = 'loadvane_series_path{forecast="filesystems",mountpoint=~"/v.r",quantile="0.5",fstype!="xfs"}'
        span = {"query": query, "start": now + 900, "end": now + 900 + 2 * DAY, "step": 432}
        (series,) = reader.get("/api/v1/query_range", params=span).json()["data"]["result"]
        assert series["metric"]["cluster"] == "eu"
        assert len(series["values"]) == 401
        assert float(series["values"][-1][1]) == pytest.approx(0.92, abs=0.015)
        assert len(reader.query('loadvane_series_path{forecast!~"f.*|i.*",direction=""} offset -1d')) == 8 * 3
