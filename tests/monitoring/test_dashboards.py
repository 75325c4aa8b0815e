"""What can be told from the JSON alone. test_demo.py runs the queries."""

import json
import re

import pytest

from dashboards import generated
from harness.panels import DASHBOARDS, metrics_in

each_dashboard = pytest.mark.parametrize("dashboard", DASHBOARDS.values(), ids=DASHBOARDS)


def test_the_committed_json_is_current():
    assert {path.stem for path in generated()} == DASHBOARDS.keys() == {"fleet", "accuracy", "host", "jobs"}
    for path, text in generated().items():
        assert path.read_text() == text, "run: python -m dashboards"


@each_dashboard
def test_it_works_with_a_data_source_of_any_uid(dashboard):
    chooser, *variables = dashboard["templating"]["list"]
    assert (chooser["name"], chooser["type"], chooser["query"]) == ("datasource", "datasource", "prometheus")
    assert not chooser.get("current")
    targets = [target for panel in dashboard["panels"] for target in panel["targets"]]
    for user in (*variables, *dashboard["panels"], *targets):
        assert user["datasource"] == {"type": "prometheus", "uid": "${datasource}"}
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
def test_every_selector_obeys_the_job_variable(dashboard):
    for panel in dashboard["panels"]:
        for target in panel["targets"]:
            for metric in metrics_in(target["expr"]):
                assert not re.search(rf'(?<![\w:"]){metric}\b(?!\{{job=~"\$job")', target["expr"]), panel["title"]


@each_dashboard
def test_it_links_to_the_others(dashboard):
    uids = {other["uid"] for other in DASHBOARDS.values()}
    assert set(re.findall(r'"/d/([\w-]+)', json.dumps(dashboard["links"]))) == uids - {dashboard["uid"]}
    assert set(re.findall(r'"/d/([\w-]+)', json.dumps(dashboard["panels"]))) <= uids


def test_metrics_are_told_from_the_rest_of_a_query():
    query = 'sum by (job) (rate(a_total{b="c d"}[5m] offset $horizon)) > bool 1e3 or x:y:max @ end() and on (e) f'
    assert metrics_in(query) == {"a_total", "x:y:max", "f"}
