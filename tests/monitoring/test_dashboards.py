"""What can be told from the JSON alone. test_demo.py runs the queries."""

import json
import re

import pytest

from dashboards import generated
from harness.panels import ALERTS, DASHBOARDS, metrics_in

each_dashboard = pytest.mark.parametrize("dashboard", DASHBOARDS.values(), ids=DASHBOARDS)


def test_the_committed_json_is_current():
    assert (
        {path.stem for path in generated()}
        == DASHBOARDS.keys()
        == {"capacity", "series", "fleet", "accuracy", "host", "jobs", "workloads"}
    )
    for path, text in generated().items():
        assert path.read_text() == text, "run: python -m dashboards"


@each_dashboard
def test_it_works_with_a_data_source_of_any_uid(dashboard):
    chooser, *variables = dashboard["templating"]["list"]
    assert (chooser["name"], chooser["type"], chooser["query"]) == ("datasource", "datasource", "prometheus")
    assert not chooser.get("current")
    targets = [target for panel in dashboard["panels"] for target in panel["targets"]]
    for user in (*variables, *dashboard["panels"], *targets):
        if user.get("type") == "datasource" or user["datasource"]["uid"] == "-- Mixed --":
            assert dashboard["uid"] == "loadvane-series"
        else:
            uid = "${paths}" if "loadvane_series_path" in user.get("expr", "") else "${datasource}"
            assert user["datasource"] == {"type": "prometheus", "uid": uid}
    assert "__inputs" not in dashboard
    assert "DS_" not in json.dumps(dashboard)


@each_dashboard
def test_panels_are_core_and_described(dashboard):
    panels = dashboard["panels"]
    assert len({panel["id"] for panel in panels}) == len(panels)
    for panel in panels:
        assert panel["type"] in ("stat", "table", "timeseries")
        assert panel["title"]
        assert panel["description"]


@each_dashboard
def test_every_selector_obeys_the_variables_and_any_label_can_be_chosen(dashboard):
    assert dashboard["templating"]["list"][-1]["type"] == "adhoc"
    for panel in dashboard["panels"]:
        for target in panel["targets"]:
            for metric in metrics_in(target["expr"]):
                for matchers in re.findall(rf'(?<![\w:"]){metric}\b(\{{[^}}]*\}})?', target["expr"]):
                    assert re.search(r'job=~"\$job"|forecast=~?"\$forecast"', matchers), panel["title"]
                    # Health and accuracy are by entry, and one forecaster may serve many clusters.
                    assert "$cluster" in matchers or re.match(
                        r"loadvane_(forecaster_|rightsize_|series_\w+_ratio)", metric
                    )


@each_dashboard
def test_a_missing_value_has_no_colour(dashboard):
    """Grafana gives it that of the first step."""
    first_steps = re.findall(r'"steps": \[(\{.*?\})', json.dumps(dashboard))
    assert first_steps
    assert {json.loads(step)["color"] for step in first_steps} <= {"text", "transparent"}


@each_dashboard
def test_it_links_to_the_others_above_the_panels(dashboard):
    uids = {other["uid"] for other in DASHBOARDS.values()} - {dashboard["uid"], "loadvane-series"}
    assert set(re.findall(r'"/d/([\w-]+)', json.dumps(dashboard["links"]))) == uids
    assert not any("placement" in link for link in dashboard["links"])


def test_links_from_rows_and_alerts_set_variables_that_exist():
    links = re.findall(r'"/d/loadvane-(\w+)([^"]*)', json.dumps([DASHBOARDS, ALERTS]))
    assert all("dashboard" in alert["annotations"] for alert in ALERTS.values())
    for name, query in links:
        variables = {variable["name"] for variable in DASHBOARDS[name]["templating"]["list"]}
        assert set(re.findall(r"var-(\w+)=", query)) <= variables


def test_metrics_are_told_from_the_rest_of_a_query():
    query = 'sum by (job) (rate(a_total{b="c d"}[5m] offset $horizon)) > bool 1e3 or x:y:max @ end() and on (e) f'
    assert metrics_in(query) == {"a_total", "x:y:max", "f"}
