"""Rules and dashboards on a real Prometheus, where hosts share a name or publish little."""

import time

import pytest

from harness.panels import DASHBOARDS, ROOT, RULES, run
from harness.processes import eventually
from harness.prometheus import Prometheus

# Every host is named worker-1. Its labels, and the share of its memory and CPU that is free.
HOSTS = [
    ('cluster="eu"', 0.03),
    ('cluster="us",region="east"', 0.9),
    ('cluster="us",region="west"', 0.5),
    ('cluster="no-windows"', 0.03),
]


def scrape(labels, free):
    labels += ',job="loadvane",instance="worker-1"'
    memory = f'{labels},signal="free_mem"'
    yield from (f"up{{{labels}}} 1", f"loadvane_cpus{{{labels}}} 4", f"loadvane_memory_total_bytes{{{labels}}} 1")
    yield from (f"{signal}{{{labels}}} {free}" for signal in ("free_mem", "cpu_idle"))
    yield f"loadvane_learned_seconds{{{memory}}} 90000"
    yield f'loadvane_shown_method_info{{{memory},method="auto"}} 1'
    yield f'loadvane_forecast_coverage_ratio{{{memory},horizon="15m"}} {free}'
    for method, error in ("last", 1), ("auto", free):
        yield f'loadvane_forecast_mean_squared_error{{{memory},horizon="15m",method="{method}"}} {error}'
    if "no-windows" not in labels:
        yield f'loadvane_window_worst{{{memory},window="1h"}} {free}'
        yield f'loadvane_window_mean{{{labels},signal="cpu_idle",window="1h"}} {free}'


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    folder, now = tmp_path_factory.mktemp("prometheus"), int(time.time())
    (folder / "rules.yml").write_text(
        (ROOT / "rules/recording.yml").read_text().replace("interval: 1m", "interval: 1s")
    )
    lines = [line for host in HOSTS for line in scrape(*host)]
    lines += [
        'loadvane_forecaster_entry_up{forecast="failing"} 0',
        'loadvane_forecaster_entry_up{forecast="fine"} 1',
        'loadvane_series_limit{forecast="fine"} 1',
        'loadvane_series_forecast{forecast="fine",horizon="1h",quantile="0.5"} 0.5',
    ]
    history = [f"{line} {now - 1}" for line in lines]
    history += [f'loadvane_cpus{{job="loadvane",cluster="down",instance="a"}} 4 {now - 3600}']
    history += [f'up{{job="loadvane",cluster="down",instance="a"}} 0 {now - 1}']
    history += [f'loadvane_cpus{{job="unjudged",cluster="us",instance="b"}} 4 {now - 1}']
    with Prometheus(folder, history=history, config={"rule_files": ["rules.yml"]}) as server:
        eventually(lambda: server.query("job_signal_horizon:loadvane_coverage:mean_ratio"))
        yield server


def shown(prometheus, name, title, target=0, **chosen):
    panel = next(panel for panel in DASHBOARDS[name]["panels"] if panel["title"].startswith(title))
    result = run(prometheus.url, DASHBOARDS[name], panel, panel["targets"][target], time.time(), **chosen)
    return sorted(float((series.get("value") or series["values"][-1])[1]) for series in result)


@pytest.mark.parametrize("record", [rule["record"] for rule in RULES if "record" in rule])
def test_every_recorded_series_keeps_the_labels(prometheus, record):
    assert len(prometheus.query(f'group by (cluster, region) ({record}{{job="loadvane"}})')) == len(HOSTS)


def test_hosts_with_one_name_stay_apart(prometheus):
    assert shown(prometheus, "fleet", "Hosts", job="loadvane") == [4]
    assert shown(prometheus, "fleet", "Least memory ahead", 1) == [0.03, 0.03, 0.5, 0.9]
    assert shown(prometheus, "fleet", "Least memory ahead", 1, cluster="us") == [0.5, 0.9]
    assert shown(prometheus, "accuracy", "Hardest to predict", 1) == [0.03, 0.03, 0.5, 0.9]
    assert shown(prometheus, "accuracy", "90% intervals that held", cluster="us") == [pytest.approx(0.7)]
    assert shown(prometheus, "host", "Free memory ahead", 3, instance="worker-1", cluster="eu") == [0.03]
    assert shown(prometheus, "host", "Free memory ahead", 3, instance="worker-1", cluster="us") == [0.5, 0.9]


@pytest.mark.parametrize("title", ["Short of memory", "Short of CPU"])
def test_a_host_without_window_gauges_is_still_counted_as_short(prometheus, title):
    assert shown(prometheus, "fleet", title, cluster="no-windows") == [1]


@pytest.mark.parametrize("title", ["Short of memory", "Short of CPU", "Host alerts"])
def test_no_trouble_is_shown_as_zero_only_if_every_host_was_judged(prometheus, title):
    assert shown(prometheus, "fleet", title, cluster="us", job="loadvane") == [0]
    assert shown(prometheus, "fleet", title, cluster="us") == []
    assert shown(prometheus, "fleet", title, cluster="down") == []


def test_a_host_that_is_down_is_counted(prometheus):
    assert shown(prometheus, "fleet", "Hosts down") == [1]
    assert shown(prometheus, "fleet", "Hosts down", cluster="eu") == [0]


@pytest.mark.parametrize("title", ["Run out within a day", "Run out within a week"])
def test_nothing_running_out_is_shown_as_zero_only_if_every_entry_works(prometheus, title):
    assert shown(prometheus, "capacity", title, forecast="fine") == [0]
    assert shown(prometheus, "capacity", title) == []
    assert shown(prometheus, "capacity", title, forecast="fine", cluster="vanished") == []
