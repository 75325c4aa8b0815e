"""The pages that alert rules would have sent: against the rules' file, promtool and a real Prometheus."""

import json
import math
import re
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
import yaml

from harness.browser import flaws
from harness.processes import loadvane
from harness.programs import need
from harness.prometheus import Prometheus
from loadvane.backtest.alert_pages import ReplayedSeries, judge
from loadvane.backtest.alert_rules import MIXIN_RULES, OUR_RULES, AlertRule, AlertStates, forecast_firing, linear_firing
from loadvane.common.units import parse_duration
from loadvane.daemons.forecaster.alert_replay import EXCLUDED_VOLUMES
from loadvane.daemons.forecaster.presets import PRESETS
from loadvane.prometheus.promql import narrowed

STEP, HOUR, DAY = 300, 12, 288  # seconds, and steps
ODD_MOUNT = "/<img src=x>"


def test_the_replayed_rules_are_those_of_the_rules_file():
    form = re.compile(
        r'max without \(chance\) \( ?loadvane_series_seconds_to_limit\{forecast(=|!~)"([^"]+)", chance="0.5"\} ?\)'
        r' < (\d+) \* 3600(?: and loadvane_series_value\{forecast="\2"\} > ([\d.]+))?(?: (unless .*))?'
    )
    groups = yaml.safe_load((Path(__file__).parents[2] / "rules/capacity.yml").read_text())["groups"]
    written = {}
    for rule in (rule for group in groups for rule in group["rules"] if "seconds_to_limit" in rule["expr"]):
        operator, names, hours, used, exception = form.fullmatch(" ".join(rule["expr"].split())).groups()
        assert exception == (EXCLUDED_VOLUMES if names == "volumes" else None)
        times = parse_duration(rule["for"]), parse_duration(rule["keep_firing_for"])
        own = AlertRule(rule["alert"], rule["labels"]["severity"], int(hours) * 3600, float(used or -math.inf), *times)
        for preset in PRESETS:
            if bool(re.fullmatch(names, preset)) == (operator == "="):
                written[preset] = (*written.get(preset, ()), own)
    assert written == OUR_RULES


def agrees_with_promtool(folder, rule, series, firing):
    def expected(index):
        alerts = [{"exp_labels": {}}] * int(firing[index])
        return {"eval_time": f"{index * STEP}s", "alertname": "A", "exp_alerts": alerts}

    assert np.diff(firing).sum() >= 2
    values = " ".join("stale" if np.isnan(value) else str(value) for value in series)
    test = {"interval": "5m", "input_series": [{"series": "x", "values": values}]}
    test["alert_rule_test"] = list(map(expected, range(len(series))))
    (folder / "rules.yml").write_text(yaml.safe_dump({"groups": [{"name": "g", "rules": [{"alert": "A", **rule}]}]}))
    tests = {"rule_files": ["rules.yml"], "evaluation_interval": "5m", "tests": [test]}
    (folder / "tests.yml").write_text(yaml.safe_dump(tests))
    done = subprocess.run([need("promtool"), "test", "rules", "tests.yml"], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_for_and_keep_firing_for_are_those_of_prometheus(tmp_path):
    true = np.repeat([False, True] * 20, np.random.default_rng(1).integers(1, 10, 40))
    states = AlertStates(OUR_RULES["filesystems"][0], 1, STEP)
    firing = np.array([states.evaluate(np.array([now]))[0] for now in true])
    agrees_with_promtool(tmp_path, {"expr": "x == 1", "for": "30m", "keep_firing_for": "30m"}, true * 1.0, firing)


@pytest.mark.parametrize(("severity", "free", "hours"), [(0, 40, 24), (1, 20, 4)])
def test_the_mixins_rule_fires_when_it_does_in_prometheus(tmp_path, severity, free, hours):
    used = 0.45 + np.arange(2 * DAY) % 200 / 400 + np.random.default_rng(2).normal(0, 0.003, 2 * DAY)
    used[100:104] = np.nan
    (firing,) = linear_firing(MIXIN_RULES["filesystems"][severity], used[None], 0, STEP, 1)
    # A second under 6h: Prometheus 2 takes the sample at the start of a range too, and Prometheus 3 does not.
    rule = {"expr": f"x * 100 < {free} and predict_linear(x[21599s], {hours}*60*60) < 0", "for": "1h"}
    agrees_with_promtool(tmp_path, rule, 1 - used, firing)


def by_last_hour(histories):
    with np.errstate(divide="ignore"):
        left = (1 - histories[:, -1]) / (histories[:, -1] - histories[:, -1 - HOUR]).clip(0) * 3600
    return np.column_stack([left / 2, left])


def replayed(values, forecast=by_last_hour, **options):
    return np.array(
        forecast_firing(OUR_RULES["filesystems"], values, HOUR, STEP, 1, forecast, lambda _: None, **options)
    )


def test_later_samples_change_no_earlier_page():
    values = 0.7 + np.cumsum(np.random.default_rng(3).normal(0.0003, 0.001, (8, 3 * DAY)), axis=1)
    whole = replayed(values)
    assert whole[..., :DAY].any()
    for end in (DAY, DAY + 7, 2 * DAY):
        np.testing.assert_array_equal(replayed(values[:, : HOUR + end]), whole[..., :end])


def test_calm_series_cost_few_forecasts_and_a_filling_one_pages_as_with_all():
    def counting(histories):
        asked.extend(histories[:, 0])
        return by_last_hour(histories)

    asked, steps = [], np.arange(HOUR + 5 * DAY)
    values = np.array([np.full(len(steps), 0.3), np.full(len(steps), 0.9), (0.61 + steps * 0.00031).clip(0, 1)])
    firing = replayed(values, counting)
    assert (asked.count(0.3), asked.count(0.9)) == (0, 20)
    assert firing[:, 2].any(axis=1).all()
    np.testing.assert_array_equal(firing, replayed(values, every_step=True))


def test_a_page_is_true_false_late_or_open():
    values, firing = np.full((5, 3 * DAY), 0.9), np.zeros((5, 3 * DAY), bool)
    values[0, 5 * HOUR :] = values[2, 2 * HOUR :] = values[4, DAY:] = 1
    values[3, 6 * HOUR :] = np.nan
    firing[:4, 2 * HOUR : 3 * HOUR] = firing[1, -HOUR:] = True
    series = ReplayedSeries("filesystems", 1, "abcde", [{}] * 5, np.arange(3.0 * DAY) * STEP, values)
    result = judge(series, [(OUR_RULES["filesystems"][1], firing)], [])
    (rule,) = result.rules
    assert [(page.series, page.outcome, page.seconds_early) for page in rule.pages] == [
        ("a", "true", 3 * 3600),
        ("b", "false", None),
        ("c", "late", None),
        ("d", "open", None),
        ("b", "open", None),
    ]
    assert ([incident.series for incident in result.incidents], rule.incidents_warned) == (["c", "a", "e"], 1)


def test_a_match_goes_on_each_measured_metric():
    query = narrowed('node_a{b="c"} / node_d unless other', r"node_\w+", r'{e=~"\\d",}')
    assert query == r'node_a{e=~"\\d",b="c"} / node_d{e=~"\\d"} unless other'


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """One disk was full 6 hours ago, and one has its logs rotated each day. A volume's alerts are switched off."""
    times = int(time.time()) // STEP * STEP + np.arange(1 - 9 * DAY, 1) * STEP
    steps = np.arange(len(times))
    filling = (1 + (times - times[-1] + 6 * 3600) / 86_400 * 0.08).clip(0, 1)
    disks = {ODD_MOUNT: filling, "/var/log": 0.5 + steps % DAY / DAY * 0.35, "/": np.full(len(times), 0.2)}
    series = {}
    for mount, used in disks.items():
        labels = f'{{instance="db:9100",job="node",fstype="ext4",mountpoint="{mount}"}}'
        series[f"node_filesystem_avail_bytes{labels}"] = (1 - used) * 1e11
        series[f"node_filesystem_size_bytes{labels}"] = np.full(len(times), 1e11)
    for claim in ("data", "cache"):
        labels = f'{{job="kubelet",namespace="shop",persistentvolumeclaim="{claim}"}}'
        series[f"kubelet_volume_stats_available_bytes{labels}"] = np.full(len(times), 5e10)
        series[f"kubelet_volume_stats_capacity_bytes{labels}"] = np.full(len(times), 1e11)
    excluded = 'namespace="shop",persistentvolumeclaim="cache",label_excluded_from_alerts="true"'
    series[f"kube_persistentvolumeclaim_labels{{{excluded}}}"] = np.ones(len(times))
    series['node_load1{instance="db:9100",job="node"}'] = steps % 7
    history = [
        f"{name} {value} {at}" for name, values in series.items() for at, value in zip(times, values, strict=True)
    ]
    with Prometheus(tmp_path_factory.mktemp("prometheus"), history=history) as running:
        running.full = times[-1] - 6 * 3600
        yield running


def backtest(server, *flags):
    return loadvane("backtest", "--prometheus.url", server.url, *flags)


def test_a_filling_disk_pages_truly_and_a_rotating_one_only_by_predict_linear(server, tmp_path, page):
    done = backtest(server, "--since", "3d", "--methods", "mean", "--json", "--html", tmp_path / "report.html")
    report = json.loads(done.stdout)
    assert report["signals"]["load_avg"]["traces"] == 1
    disks, volumes = report["alerts"]
    assert (disks["series"], volumes["series"]) == (3, 1)
    (incident,) = disks["incidents"]
    assert (incident["labels"]["mountpoint"], incident["time"]) == (ODD_MOUNT, pytest.approx(server.full, abs=1200))
    warning, critical, mixin, _ = disks["rules"]
    for rule, hours in ((warning, 23), (critical, 3.5)):
        assert [(page["series"], page["outcome"]) for page in rule["pages"]] == [(ODD_MOUNT, "true")]
        assert rule["median_seconds_early"] / 3600 == pytest.approx(hours, rel=0.3)
    assert {page["series"] for page in mixin["pages"] if page["outcome"] == "false"} == {"/var/log"}
    assert [rule["incidents_warned"] for rule in disks["rules"]] == [1] * 4

    page.goto((tmp_path / "report.html").as_uri())
    page.get_by_label("Series of filesystems").select_option("/var/log")
    text = page.inner_text("main")
    assert all(part in text for part in (ODD_MOUNT, "NodeFilesystemSpaceFillingUp (warning)", "The methods"))
    assert "Loadvane's alerts would have warned of 1 of 1 incident, with 0 false pages." in text
    assert flaws(page) == []
    assert page.locator("img").count() == 0


def test_the_alerts_alone_as_text_and_as_a_page(server, tmp_path, page):
    flags = ["--match", 'mountpoint!="/var/log"', "--since", "8h", "--html", tmp_path / "report.html"]
    text = backtest(server, "--only", "alerts", *flags).stdout
    assert "filesystems: 2 series over 8h, at the limit 1 time." in text
    assert re.search(r"\d\d:\d\d  /<img src=x>  LoadvaneFilesystemRunningOut +critical +true, 1h.* early", text)
    page.goto((tmp_path / "report.html").as_uri())
    assert "Alerts on volumes" in page.inner_text("main")


def test_hosts_or_alerts_are_enough_but_not_neither(server):
    done = backtest(server, "--match", 'job="kubelet"', "--since", "1h", "--json")
    assert (list(json.loads(done.stdout)), "only the alerts are replayed" in done.stderr) == (["alerts"], True)
    assert "alerts" not in json.loads(backtest(server, "--only=hosts", "--since=3h", "--methods=mean", "--json").stdout)
    done = backtest(server, "--only", "alerts", "--match", 'job="none"')
    assert (done.returncode, "no series that an alert rule watches" in done.stderr) == (2, True)
