"""The recipes' own queries, on a real Prometheus."""

from pathlib import Path

import pytest
import yaml

RECIPES = Path(__file__).parents[2] / "deploy/recipes"
BUSY = {"calm": 0.3, "nightly": 0.05, "hoarder": 0.2, "fast": 0.8, "tiny": 0.1, "young": 0.5}
MAIN_CORES = 8 * sum(BUSY.values()) - 6 * BUSY["tiny"]


def recipe(name):
    return yaml.safe_load((RECIPES / f"{name}.yaml").read_text())


def test_keda_gets_one_number_that_counts_each_node_once(prometheus):
    trigger = recipe("keda")["spec"]["triggers"][0]["metadata"]
    (result,) = prometheus.query(trigger["query"])
    assert float(result["value"][1]) == pytest.approx(MAIN_CORES + 3 * 8 * BUSY["calm"], abs=1.2)
    assert trigger["ignoreNullValues"] == "false"


@pytest.mark.parametrize(("matchers", "cores"), [('pool="main"', MAIN_CORES), ("", MAIN_CORES + 2 * 8 * BUSY["calm"])])
def test_the_adapter_finds_its_series_and_sums_the_chosen_nodes(prometheus, matchers, cores):
    (rule,) = recipe("prometheus-adapter")["externalRules"]
    series = prometheus.get("/api/v1/series", params={"match[]": rule["seriesQuery"]}).json()["data"]
    (name,) = {labels["__name__"] for labels in series}
    (result,) = prometheus.query(
        rule["metricsQuery"].replace("<<.Series>>", name).replace("<<.LabelMatchers>>", matchers)
    )
    assert float(result["value"][1]) == pytest.approx(cores, abs=1.2)


def test_the_descheduler_gets_a_share_for_every_node_by_its_name(prometheus):
    arguments = recipe("descheduler")["profiles"][0]["pluginConfig"][0]["args"]
    results = prometheus.query(arguments["metricsUtilization"]["prometheus"]["query"])
    shares = {result["metric"]["instance"]: float(result["value"][1]) for result in results}
    expected = BUSY | {"plain:19876": 0.3, "dead:19876": 0.5}
    assert {name: shares[name] for name in expected} == pytest.approx(expected, abs=0.04)
    assert all(0 <= share <= 1 for share in shares.values())
    assert arguments["thresholds"]["MetricResource"] < 50 < arguments["targetThresholds"]["MetricResource"]
