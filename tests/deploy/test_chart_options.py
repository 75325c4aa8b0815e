"""The forecaster's workloads, and the options that operators expect of any chart."""

import subprocess

import pytest
import yaml

from harness.programs import need
from tests.deploy.chart import CHART, HOST_LOGS, MODES, PROMETHEUS, ROOT, helm, render

FORECASTER = MODES["forecaster"]
OPERATOR = {"monitor": {"enabled": True}}
DISK = "LoadvaneFilesystemFillingUp"


def alerts(rules, **prometheus):
    chart = render({"prometheus": {**OPERATOR, **prometheus, "rules": rules}})
    groups = chart.one("PrometheusRule")["spec"]["groups"]
    return {rule["alert"]: rule for group in groups for rule in group["rules"] if "alert" in rule}


def promtool_accepts(kind, text, folder):
    (file := folder / "checked.yml").write_text(text)
    done = subprocess.run([need("promtool"), "check", kind, file], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_the_forecaster_runs_alone_in_shards_with_a_claim_each():
    chart = render(FORECASTER)
    shards = chart.one("StatefulSet")["spec"]
    assert (chart.all("DaemonSet"), shards["replicas"]) == ([], 2)
    assert "--shard.count=2" in chart.containers["forecaster"]["args"]
    assert [claim["metadata"]["name"] for claim in shards["volumeClaimTemplates"]] == ["state"]
    assert chart.one("Service", "-forecaster")["metadata"]["name"] == shards["serviceName"]


def test_a_forecast_keeps_its_source_s_labels():
    (job,) = yaml.safe_load(render(FORECASTER).one("ConfigMap", "-prometheus")["data"]["scrape.yaml"])["scrape_configs"]
    (endpoint,) = render(FORECASTER | {"prometheus": PROMETHEUS | OPERATOR}).one("ServiceMonitor")["spec"]["endpoints"]
    assert job["honor_labels"] is endpoint["honorLabels"] is True
    assert "namespace" in endpoint["relabelings"][-1]["regex"]


def test_the_small_prometheus_reads_every_shard(tmp_path):
    config = render(FORECASTER).one("ConfigMap", "-paths")["data"]["prometheus.yml"]
    urls = [f"http://loadvane-forecaster-{shard}.loadvane-forecaster:19879/api/v1/read" for shard in (0, 1)]
    assert [read["url"] for read in yaml.safe_load(config)["remote_read"]] == urls
    promtool_accepts("config", config, tmp_path)


def test_an_alert_can_be_switched_off_relabelled_and_given_thresholds():
    changes = {
        DISK: {"within": "1d24h", "threshold": 0.8, "for": "1h", "labels": {"severity": "page"}},
        "LoadvaneCpuSaturating": {"enabled": False},
    }
    before, after = alerts({}), alerts({"alerts": changes, "alertLabels": {"team": "sre"}})
    assert before.keys() - after.keys() == {"LoadvaneCpuSaturating"}
    assert after[DISK]["expr"] == before[DISK]["expr"].replace("24 * 3600", "172800").replace("0.6", "0.8")
    assert (after[DISK]["for"], after[DISK]["labels"]) == ("1h", {"severity": "page", "team": "sre"})
    assert after[DISK]["annotations"]["summary"].endswith("out of space within 1d24h.")
    assert after["LoadvaneDown"]["labels"] == {"severity": "warning", "team": "sre"}


def test_changed_rules_are_sound_for_a_plain_prometheus_too(tmp_path):
    rules = {"alerts": {DISK: {"within": "12h"}}, "keepFiringFor": False}
    files = render({"prometheus": {"rules": rules}}).one("ConfigMap", "-prometheus")["data"]
    assert "< 43200" in files["capacity.yml"]
    for name in files.keys() - {"scrape.yaml"}:
        assert "keep_firing_for" not in files[name]
        promtool_accepts("rules", files[name], tmp_path)


def test_alerts_link_to_grafana():
    link = alerts({}, grafanaUrl="https://grafana.example/")[DISK]["annotations"]["dashboard"]
    assert link.startswith("https://grafana.example/d/")


def test_common_labels_reach_every_object_and_pod_but_no_selector():
    chart = render(MODES["everything"] | {"commonLabels": {"owner": "sre"}})
    assert {thing["metadata"]["labels"]["owner"] for thing in [*chart, *chart.templates]} == {"sre"}
    assert "owner" not in chart.one("DaemonSet")["spec"]["selector"]["matchLabels"]


@pytest.mark.parametrize("part", ["node", "jobs", "watcher", "forecaster"])
def test_each_daemon_takes_extra_arguments_environment_and_volumes(part):
    extra = {
        "extraArgs": ["--log.level=$(LEVEL)"],
        "extraEnv": [{"name": "LEVEL", "value": "debug"}],
        "extraVolumes": [{"name": "more", "emptyDir": {}}],
        "extraVolumeMounts": [{"name": "more", "mountPath": "/more"}],
    }
    chart = render(MODES["everything"] | {part: MODES["everything"][part] | extra})
    container = chart.containers[part]
    assert [container[key][-1:] for key in ("args", "env", "volumeMounts")] == [
        extra[key] for key in ("extraArgs", "extraEnv", "extraVolumeMounts")
    ]
    assert [chart.volume(part, "more")] == extra["extraVolumes"]


def test_a_global_registry_replaces_each_image_s_own():
    containers = render(FORECASTER | {"global": {"imageRegistry": "mirror.example:5000"}}).containers
    assert containers["forecaster"]["image"].startswith("mirror.example:5000/loadvane:")
    assert containers["paths"]["image"].startswith("mirror.example:5000/prom/prometheus:")


def test_values_that_are_reused_from_a_chart_without_these_options_still_render():
    absent = dict.fromkeys(("extraArgs", "extraEnv", "extraVolumes", "extraVolumeMounts"))
    values = dict.fromkeys(("forecaster", "paths", "global", "commonLabels")) | {"node": absent | {"enabled": None}}
    values["prometheus"] = {"rules": dict.fromkeys(("alerts", "alertLabels", "keepFiringFor")), "grafanaUrl": None}
    assert render(values) == render({})


@pytest.mark.parametrize(
    ("values", "advice"),
    [
        ({"forecaster": {"enabled": True}}, "set prometheus.url"),
        ({"paths": {"enabled": True}}, "set forecaster.enabled"),
        ({"node": {"enabled": False}}, "nothing would run"),
        (FORECASTER | {"jobs": {"volume": HOST_LOGS}}, "jobs.mode=central"),
        ({"prometheus": {"rules": {"alerts": {"LoadvaneDisk": {}}}}}, "there is no alert LoadvaneDisk"),
        ({"prometheus": {"rules": {"alerts": {"LoadvaneDown": {"within": "1h"}}}}}, "has no `within`"),
        ({"prometheus": {"rules": {"alerts": {DISK: {"threshold": 80}}}}}, "write 0.8 for 80%"),
        (
            {"web": {"tlsSecret": "tls"}, "prometheus": {"monitor": {"enabled": True, "namespace": "monitoring"}}},
            "only from the ServiceMonitor's namespace",
        ),
    ],
)
def test_values_that_would_not_work_are_refused(values, advice):
    done = helm("template", "loadvane", CHART, values=values)
    assert (done.returncode, advice in done.stderr) == (1, True)


@pytest.mark.parametrize(("folder", "pattern"), [("rules", "*.yml"), ("dashboards", "*.json")])
def test_the_chart_holds_current_copies_and_no_link(folder, pattern):
    copies, originals = (
        {file.name: file.read_text() for file in (top / folder).glob(pattern)} for top in (CHART, ROOT)
    )
    assert copies == originals, "run `make chart`"
    assert not any(path.is_symlink() for path in CHART.rglob("*"))
