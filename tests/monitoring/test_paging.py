"""From node_exporter's series to a page: a real Prometheus, the forecaster with no config, and a real Alertmanager."""

import json
import re
import time
from urllib.parse import parse_qsl, urlsplit

import numpy as np
import pytest

from harness.alertmanager import Alertmanager
from harness.panels import DASHBOARDS, ROOT, run
from harness.processes import daemon, eventually
from harness.prometheus import Prometheus

HOUR, DAY = 3600, 86_400
FULL_IN = 12 * HOUR


def disks(now):
    """A week of two disks of one name. The rotating one is fuller and rises faster, and is emptied in two hours."""
    ahead = np.arange(-7 * DAY, 1, 240)
    noise = np.random.default_rng(0).normal(0, 0.001, len(ahead))
    shares = {"filling": 1 + 0.1 * (ahead - FULL_IN) / DAY, "rotating": 0.3 + 0.68 * ((ahead - 2 * HOUR) % DAY) / DAY}
    for cluster, used in shares.items():
        labels = (
            f'{{cluster="{cluster}",job="node",instance="db:9100",device="/dev/sdb",fstype="xfs",mountpoint="/var"}}'
        )
        for at, share in zip(now + ahead, used + noise, strict=True):
            yield f"node_filesystem_size_bytes{labels} 1e12 {at}"
            yield f"node_filesystem_avail_bytes{labels} {1e12 * (1 - share):.0f} {at}"


def test_a_filling_disk_pages_and_a_rotating_one_does_not(tmp_path):
    now, targets, rules = int(time.time()), tmp_path / "targets.json", tmp_path / "rules.yml"
    # Only the wait is cut. The written cases test that.
    rules.write_text(re.sub(r"(?m)^( +for): \w+", r"\1: 0s", (ROOT / "rules/capacity.yml").read_text()))
    targets.write_text("[]")
    with Alertmanager(tmp_path) as alertmanager:
        config = {
            "rule_files": [str(rules)],
            "alerting": {"alertmanagers": [{"static_configs": [{"targets": [alertmanager.address]}]}]},
            "scrape_configs": [{"job_name": "f", "honor_labels": True, "file_sd_configs": [{"files": [str(targets)]}]}],
        }
        with (
            Prometheus(tmp_path / "prometheus", history=disks(now), config=config) as prometheus,
            daemon("forecaster", "--prometheus.url", prometheus.url, "--state.dir", tmp_path / "state") as forecaster,
        ):
            # With no wait, a forecaster that is still starting would raise the alerts on its health.
            eventually(lambda: re.findall(r"entry_up\{.*\} (\d)", forecaster.get("/metrics").text).count("0") == 0, 240)
            targets.write_text(json.dumps([{"targets": [forecaster.address]}]))
            (alert,) = eventually(alertmanager.alerts, 120)

            assert alert["labels"]["alertname"] == "LoadvaneFilesystemFillingUp"
            assert alert["labels"]["cluster"] == "filling"
            pattern = r"/var on db:9100 in filling is forecast to run out of space in (\d+)h (\d+)m\."
            hours, minutes = re.fullmatch(pattern, alert["annotations"]["description"]).groups()
            assert int(hours) * HOUR + int(minutes) * 60 == pytest.approx(FULL_IN, rel=0.15)

            assert prometheus.query('loadvane_series_value{cluster="rotating"} > 0.9')
            assert prometheus.query('predict_linear(node_filesystem_avail_bytes{cluster="rotating"}[6h], 4 * 3600) < 0')
            assert not prometheus.query('ALERTS{cluster="rotating"}')

            link = urlsplit(alert["annotations"]["dashboard"])
            board = next(board for board in DASHBOARDS.values() if link.path == f"/d/{board['uid']}")
            chosen = {name.removeprefix("var-"): value for name, value in parse_qsl(link.query)}
            panel = next(panel for panel in board["panels"] if panel["title"] == "Series chosen")
            (count,) = run(prometheus.url, board, panel, panel["targets"][0], time.time(), **chosen)
            assert count["value"][1] == "1"
