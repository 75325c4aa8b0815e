"""The recipes' own queries, on a real Prometheus."""

import time
from pathlib import Path

import pytest
import yaml

from harness.prometheus import Prometheus

RECIPES = Path(__file__).parents[2] / "deploy/recipes"
BUSY = {"calm": 0.3, "nightly": 0.05, "hoarder": 0.2, "fast": 0.8, "tiny": 0.1, "young": 0.5}
MAIN_CORES = 8 * sum(BUSY.values()) - 6 * BUSY["tiny"]
ODD_CORES = 4 * 8 * BUSY["calm"]  # one of these has no forecast, and one is down


def recipe(name):
    return yaml.safe_load((RECIPES / f"{name}.yaml").read_text())


def ask_adapter(prometheus, name, matchers, **parameters):
    """The adapter offers a metric only while its seriesQuery finds something."""
    (rule,) = recipe(name)["externalRules"]
    assert prometheus.query(rule["seriesQuery"], **parameters)
    return prometheus.query(rule["metricsQuery"].replace("<<.LabelMatchers>>", matchers), **parameters)


def test_keda_gets_one_number_that_counts_each_node_once(prometheus):
    trigger = recipe("keda")["spec"]["triggers"][0]["metadata"]
    (result,) = prometheus.query(trigger["query"])
    assert float(result["value"][1]) == pytest.approx(MAIN_CORES + ODD_CORES, abs=1.2)
    assert trigger["ignoreNullValues"] == "false"


@pytest.mark.parametrize(("matchers", "cores"), [('pool="main"', MAIN_CORES), ("", MAIN_CORES + ODD_CORES)])
def test_the_adapter_finds_its_series_and_sums_the_chosen_nodes(prometheus, matchers, cores):
    (result,) = ask_adapter(prometheus, "prometheus-adapter", matchers)
    assert float(result["value"][1]) == pytest.approx(cores, abs=1.2)


def test_the_descheduler_gets_a_share_for_every_node_by_its_name(prometheus):
    arguments = recipe("descheduler")["profiles"][0]["pluginConfig"][0]["args"]
    results = prometheus.query(arguments["metricsUtilization"]["prometheus"]["query"])
    shares = {result["metric"]["instance"]: float(result["value"][1]) for result in results}
    expected = BUSY | {"plain:19876": 0.3, "dead:19876": 0.5}
    assert {name: shares[name] for name in expected} == pytest.approx(expected, abs=0.04)
    assert all(0 <= share <= 1 for share in shares.values())
    assert arguments["thresholds"]["MetricResource"] < 50 < arguments["targetThresholds"]["MetricResource"]


def test_the_descheduler_is_given_a_url_that_it_accepts():
    assert recipe("descheduler")["metricsProviders"][0]["prometheus"]["url"].startswith("https://")


START = time.time() // 60 * 60 - 4 * 3600
# Each lasts an hour: the forecast peaks by region, and the requests a second to scale for. Each region has 100 now.
PEAKS = {
    "peaks ahead": ({"north": 300, "south": 200}, 500),
    "traffic above its forecast": ({"north": 300, "south": 40}, 400),
    "a region without a forecast": ({"north": 300}, 400),
    "the forecaster down": ({}, 200),
}


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    lines = []
    for minute in range(60 * len(PEAKS)):
        at, (peaks, _) = START + 60 * minute, list(PEAKS.values())[minute // 60]
        for region in "north", "south":
            for pod in "ab":
                lines.append(
                    f'http_requests_total{{job="checkout",region="{region}",pod="{pod}"}} {3000 * minute} {at}'
                )
        for region, peak in peaks.items():
            series = f'loadvane_series_peak{{forecast="checkout",job="forecaster",region="{region}"'
            lines.append(f'{series},window="1h",quantile="0.9"}} {peak} {at}')
            lines.append(f'{series},window="1h",quantile="0.5"}} {peak / 2} {at}')
            lines.append(f'{series},window="1d",quantile="0.9"}} {peak * 2} {at}')
    with Prometheus(tmp_path_factory.mktemp("service"), history=lines) as server:
        yield server


@pytest.mark.parametrize(("hour", "case"), list(enumerate(PEAKS)))
def test_a_service_is_scaled_for_its_peak_and_never_for_less_than_its_traffic(service, hour, case):
    (peaks, expected), at = PEAKS[case], START + 3600 * hour + 1800
    trigger = recipe("keda-peak")["spec"]["triggers"][0]["metadata"]
    (keda,), (adapter,) = (
        service.query(trigger["query"], time=at),
        ask_adapter(service, "prometheus-adapter-peak", "", time=at),
    )
    assert float(keda["value"][1]) == float(adapter["value"][1]) == pytest.approx(expected)
    assert trigger["ignoreNullValues"] == "false"
    (metric,) = recipe("hpa-peak")["spec"]["metrics"]
    assert metric["external"]["metric"]["name"] == recipe("prometheus-adapter-peak")["externalRules"][0]["name"]["as"]
    ((label, value),) = metric["external"]["metric"]["selector"]["matchLabels"].items()
    (north,) = ask_adapter(service, "prometheus-adapter-peak", f'{label}="{value}"', time=at)
    assert float(north["value"][1]) == pytest.approx(peaks.get("north", 100))
