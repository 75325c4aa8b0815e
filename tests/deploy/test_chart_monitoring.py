"""What the chart hands to Prometheus and Grafana."""

import subprocess

import pytest
import yaml

from harness.programs import need
from tests.deploy.chart import CHART, MODES, PASSWORD, ROOT, helm, render

OPERATOR = "--api-versions=monitoring.coreos.com/v1"
RULES = sorted((ROOT / "rules").glob("*.yml"))


def notes(values):
    if subprocess.check_output([need("helm"), "version", "--short"], text=True).startswith("v3."):
        pytest.skip("Helm 3 looks for a cluster before it renders the notes")
    result = helm("install", "loadvane", CHART, "--dry-run=client", values=values)
    assert result.returncode == 0, result.stderr
    return result.stdout.partition("\nNOTES:\n")[2]


def test_the_release_label_reaches_the_monitor_and_the_rules():
    chart = render({"prometheus": {"monitor": {"additionalLabels": {"release": "kps"}}}}, OPERATOR)
    assert chart.one("ServiceMonitor")["metadata"]["labels"]["release"] == "kps"
    assert chart.one("PrometheusRule")["metadata"]["labels"]["release"] == "kps"


def test_the_rules_can_have_labels_of_their_own():
    labels = {"monitor": {"additionalLabels": {"release": "kps"}}, "rules": {"additionalLabels": {"release": "ruler"}}}
    chart = render({"prometheus": labels}, OPERATOR)
    assert chart.one("ServiceMonitor")["metadata"]["labels"]["release"] == "kps"
    assert chart.one("PrometheusRule")["metadata"]["labels"]["release"] == "ruler"


def test_the_notes_explain_the_release_label_and_the_image_until_they_are_set():
    before = notes({"prometheus": {"monitor": {"enabled": True}}})
    assert "prometheus.monitor.additionalLabels.release=" in before
    assert "docker build -f deploy/Containerfile" in before
    monitor = {"enabled": True, "additionalLabels": {"release": "kps"}}
    after = notes(MODES["everything"] | {"prometheus": MODES["everything"]["prometheus"] | {"monitor": monitor}})
    assert "helm test" in after
    assert "additionalLabels" not in after
    assert "docker build" not in after


def test_the_notes_warn_of_horizons_that_would_silence_alerts():
    assert "LoadvaneCpuSaturating" in notes({"node": {"config": {"horizons": ["5m", "1h"]}}})
    assert "WARNING" not in notes({"node": {"config": {"horizons": ["5m", 900, "60m"]}}})


@pytest.mark.parametrize("interval", ["5s", "1m"])
def test_the_interval_alone_gives_a_monitor_that_the_operator_takes(interval):
    monitor = render({"prometheus": {"monitor": {"interval": interval}}}, OPERATOR).one("ServiceMonitor")
    (endpoint,) = monitor["spec"]["endpoints"]
    assert (endpoint["interval"], "scrapeTimeout" in endpoint) == (interval, False)


def test_alerts_link_to_their_runbooks_once_those_have_an_address():
    url = "https://wiki.example/alerts.md?at=main&plain=0"
    values = {"prometheus": {"runbookUrl": url}}
    plain = yaml.safe_load(render(values).one("ConfigMap", "-prometheus")["data"]["alerts.yml"])
    for rules in plain, render(values, OPERATOR).one("PrometheusRule")["spec"]:
        alerts = [rule for group in rules["groups"] for rule in group["rules"] if "alert" in rule]
        assert alerts
        assert all(rule["annotations"]["runbook_url"] == f"{url}#{rule['alert'].lower()}" for rule in alerts)


def test_pods_are_offered_by_a_monitor_or_by_annotations_but_never_both():
    plain, operated = render({}), render({}, OPERATOR)
    assert plain.one("Service")["metadata"]["annotations"]["prometheus.io/port"] == "19876"
    assert not plain.all("ServiceMonitor", "PrometheusRule")
    assert "annotations" not in operated.one("Service")["metadata"]
    assert operated.one("ServiceMonitor")
    assert not render({"prometheus": {"monitor": {"enabled": False}}}, OPERATOR).all("ServiceMonitor")


def test_the_monitor_names_instances_by_node_and_keeps_the_password_from_the_watcher():
    chart = render(MODES["everything"])
    monitor = chart.one("ServiceMonitor")["spec"]
    for service in chart.all("Service"):
        assert monitor["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    endpoints = {endpoint["port"]: endpoint for endpoint in monitor["endpoints"]}
    assert endpoints.keys() == {service["spec"]["ports"][0]["name"] for service in chart.all("Service")} - {"paths"}
    by_node = {"action": "replace", "targetLabel": "instance", "sourceLabels": ["__meta_kubernetes_pod_node_name"]}
    for part in ("node", "jobs"):
        assert by_node in endpoints[part]["relabelings"]
        assert endpoints[part]["basicAuth"] == PASSWORD
        assert endpoints[part]["tlsConfig"]["serverName"] == "loadvane-node.forecasts.svc"
    assert not endpoints["watcher"].keys() & {"basicAuth", "tlsConfig"}


def test_prometheus_accepts_the_plain_scrape_config_and_rules(tmp_path):
    login = {"basic_auth": {"username": "prometheus", "password": "secret"}}
    values = MODES["restricted"] | {"prometheus": MODES["restricted"]["prometheus"] | {"scrapeConfig": login}}
    files = render(values).one("ConfigMap", "-prometheus")["data"]
    config = yaml.safe_load(files["scrape.yaml"])
    assert ["basic_auth" in job for job in config["scrape_configs"]] == [True, True, False]
    for job in config["scrape_configs"]:
        del job["kubernetes_sd_configs"]  # Debian builds Prometheus without it; `make test-cluster` runs it
    (tmp_path / "scrape.yaml").write_text(yaml.safe_dump(config))
    subprocess.run([need("promtool"), "check", "config", tmp_path / "scrape.yaml"], check=True)
    assert [yaml.safe_load(files[path.name]) for path in RULES] == [yaml.safe_load(path.read_text()) for path in RULES]


def test_a_packaged_chart_holds_the_repositorys_rules_and_dashboards(tmp_path):
    subprocess.run([need("helm"), "package", CHART, "--destination", tmp_path], check=True)
    chart = render({}, OPERATOR, chart=next(tmp_path.glob("*.tgz")))
    groups = [group for path in RULES for group in yaml.safe_load(path.read_text())["groups"]]
    assert chart.one("PrometheusRule")["spec"]["groups"] == groups
    shipped = {}
    for config in chart.all("ConfigMap"):
        if config["metadata"]["labels"].get("grafana_dashboard") == "1":
            shipped |= config["data"]
    assert shipped
    assert shipped == {f"loadvane-{path.name}": path.read_text() for path in (ROOT / "dashboards").glob("*.json")}
