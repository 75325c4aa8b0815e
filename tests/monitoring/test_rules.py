"""The rules under promtool: written cases, and cases made of what the real exporter publishes."""

import json
import subprocess
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
import yaml

from harness.panels import ALERTS, ROOT, RULES, metrics_in
from harness.programs import need
from loadvane.demo.fleet import SimulatedHost
from loadvane.demo.workloads import HostLoad

CASES = sorted(ROOT.glob("rules/tests/*.yml"))
CHECKS = [
    check for path in CASES for case in yaml.safe_load(path.read_text())["tests"] for check in case["alert_rule_test"]
]
NAMED = {metric for rule in RULES for metric in metrics_in(rule["expr"])}
TOTAL = 16 << 30


def promtool(*arguments):
    done = subprocess.run([need("promtool"), *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_written_cases_pass():
    promtool("check", "rules", *ROOT.glob("rules/*.yml"))
    promtool("test", "rules", *CASES)


@pytest.mark.parametrize("name", ALERTS)
def test_each_alert_has_a_severity_a_runbook_and_cases_both_ways(name):
    assert ALERTS[name]["labels"]["severity"] in ("critical", "warning", "info")
    assert ALERTS[name]["annotations"]["runbook"] == f"docs/alerts.md#{name.lower()}"
    assert f"\n### {name}\n" in (ROOT / "docs/alerts.md").read_text()
    assert {"exp_alerts" in check for check in CHECKS if check["alertname"] == name} == {True, False}


def scrapes(folder, minutes, since=0, total=TOTAL, **signals):
    """Each minute's scrape of an exporter that has learned the minutes before `since`, as lines."""
    signals = {"load_avg": 0.1, "cpu_idle": 0.97, "free_mem": 0.9, **signals}
    signals = {
        name: np.broadcast_to(values, minutes) * (total if name == "free_mem" else 1)
        for name, values in signals.items()
    }
    times = 1_800_000_000 + 60.0 * np.arange(minutes)
    host = SimulatedHost(HostLoad("host", 4, total, signals), times, times[since], folder / "state")
    for time in times[since:]:
        host.advance(time)
        yield host.routes()["/metrics"]({}).body.decode().splitlines()
    host.close()


def assert_fired(folder, every_scrape, expected):
    """Exactly these alerts fire at some time. An empty scrape is one that failed."""
    series, count = defaultdict(dict), 0
    for count, lines in enumerate(every_scrape, 1):
        for line in (*lines, f"up {int(bool(lines))}"):
            name, _, value = line.rpartition(" ")
            metric, _, labels = name.removesuffix("}").partition("{")
            if metric in NAMED:
                series[f'{metric}{{job="loadvane",instance="host",{labels}}}'][count] = value
    assert len(series) > 50
    fired = {
        "eval_time": f"{count - 1}m",
        "expr": 'group by (alertname) (last_over_time(ALERTS{alertstate="firing"}[1d]))',
        "exp_samples": [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in expected],
    }
    inputs = [
        {"series": name, "values": " ".join(values.get(minute + 1, "stale") for minute in range(count))}
        for name, values in series.items()
    ]
    case = {"interval": "1m", "input_series": inputs, "promql_expr_test": [fired]}
    rule_files = [str(ROOT / "rules" / name) for name in ("recording.yml", "alerts.yml")]
    order = [group["name"] for path in rule_files for group in yaml.safe_load(Path(path).read_text())["groups"]]
    (folder / "case.yml").write_text(json.dumps({"rule_files": rule_files, "group_eval_order": order, "tests": [case]}))
    promtool("test", "rules", folder / "case.yml")


def test_a_young_baseline_raises_nothing_and_shows_its_age(tmp_path):
    young = list(scrapes(tmp_path, 130, load_avg=np.r_[[0.10] * 5, [0.12] * 125]))
    assert 'loadvane_learned_seconds{signal="load_avg"} 300.0' in young[5]
    assert_fired(tmp_path, young, [])


def test_an_idle_host_raises_nothing_when_its_exporter_restarts(tmp_path):
    load = np.random.default_rng(0).choice([0, 0.01, 0.08], 1600, p=[0.9, 0.09, 0.01])
    before = list(scrapes(tmp_path, 1530, since=1460, load_avg=load[:1530]))
    after = list(scrapes(tmp_path, 1600, since=1533, load_avg=load))
    assert_fired(tmp_path, [*before, [], [], [], *after], [])


MINUTES = np.arange(240)
MEMORY = {
    "a step": (np.interp(MINUTES, [200, 205], [0.9, 0.6]), []),
    "a deep step": (np.interp(MINUTES, [200, 205], [0.9, 0.12]), []),
    "a sawtooth": (0.9 - 0.75 * (MINUTES % 45) / 44, []),
    "a leak, 20 minutes before the end": (np.interp(MINUTES, [80, 260], [0.9, 0]), ["LoadvaneMemoryRunningOut"]),
}


@pytest.mark.parametrize(("free", "expected"), MEMORY.values(), ids=MEMORY)
def test_only_a_leak_raises_the_memory_alert(tmp_path, free, expected):
    noise = np.random.default_rng(0).normal(0, 0.002, len(free))
    assert_fired(tmp_path, scrapes(tmp_path, len(free), since=150, free_mem=free + noise), expected)


def test_a_new_node_that_leaks_raises_the_memory_alert_ten_minutes_ahead(tmp_path):
    free = np.interp(np.arange(41), [0, 50], [0.9, 0])
    assert_fired(tmp_path, scrapes(tmp_path, len(free), free_mem=free), ["LoadvaneMemoryRunningOut"])


@pytest.mark.parametrize(("total", "expected"), [(1 << 40, []), (TOTAL, ["LoadvaneMemoryRunningOut"])])
def test_a_steady_two_percent_is_next_to_nothing_only_on_a_small_host(tmp_path, total, expected):
    assert_fired(tmp_path, scrapes(tmp_path, 100, since=80, total=total, free_mem=18 / 1024), expected)
