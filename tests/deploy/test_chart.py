"""The chart's workloads, and the values that it refuses."""

import re

import kubernetes_validate
import pytest
import yaml

import loadvane
from tests.deploy.chart import CHART, CLAIMED_LOGS, HOST_LOGS, MODES, PEER, PROMETHEUS, ROOT, helm, render
from tests.deploy.commands import check_command

every_mode = pytest.mark.parametrize("values", MODES.values(), ids=MODES)


@every_mode
def test_lints(values):
    result = helm("lint", "--strict", CHART, values=values)
    assert result.returncode == 0, result.stdout


@pytest.mark.parametrize("version", ["1.25", "1.34"])
def test_manifests_meet_the_kubernetes_schemas(version):
    documents = {repr(document): document for values in MODES.values() for document in render(values)}
    for document in documents.values():
        if document["apiVersion"] != "monitoring.coreos.com/v1":
            kubernetes_validate.validate(document, version, strict=True)


def test_the_default_image_is_this_version_in_nobodys_registry():
    assert render({}).containers["node"]["image"] == f"localhost/loadvane:{loadvane.__version__}"


@every_mode
def test_daemons_are_confined(values):
    for pod in (template["spec"] for template in render(values).templates):
        assert not pod.keys() & {"hostPID", "hostNetwork", "hostIPC"}
        assert not pod["automountServiceAccountToken"]
        assert pod["securityContext"]["runAsNonRoot"]
        for container in pod["containers"]:
            assert container["securityContext"] == {
                "readOnlyRootFilesystem": True,
                "allowPrivilegeEscalation": False,
                "capabilities": {"drop": ["ALL"]},
            }
            assert container.keys() >= {"startupProbe", "livenessProbe", "readinessProbe"}
            assert container["resources"]["requests"].keys() == {"cpu", "memory"}


@every_mode
def test_every_volume_is_mounted_and_every_service_has_pods(values):
    chart = render(values)
    for pod in (template["spec"] for template in chart.templates):
        mounted = {mount["name"] for container in pod["containers"] for mount in container["volumeMounts"]}
        volumes = {volume["name"] for volume in pod["volumes"]}
        assert len(volumes) == len(pod["volumes"])
        assert mounted == volumes | ({"state"} if values is MODES["forecaster"] and "state" in mounted else set())
    for service in (service["spec"] for service in chart.all("Service")):
        (pod,) = (pod for pod in chart.templates if service["selector"].items() <= pod["metadata"]["labels"].items())
        ports = [port for container in pod["spec"]["containers"] for port in container["ports"]]
        assert {"name": service["ports"][0]["targetPort"], "containerPort": service["ports"][0]["port"]} in ports


@pytest.mark.parametrize("part", ["node", "jobs", "watcher", "forecaster"])
def test_the_commands_take_their_arguments(part):
    check_command(render(MODES["everything"]).containers[part]["args"])


def test_state_outlives_the_pods():
    host = {"path": "/var/lib/loadvane/forecasts/loadvane", "type": "DirectoryOrCreate"}
    assert render({}).volume("node", "state")["hostPath"] == host
    assert render(MODES["sidecar"]).volume("jobs", "state")["hostPath"] == host
    central = render(MODES["central"])
    claim = central.one("PersistentVolumeClaim")["metadata"]
    assert central.volume("jobs", "state")["persistentVolumeClaim"] == {"claimName": claim["name"]}
    assert claim["annotations"] == {"helm.sh/resource-policy": "keep"}
    assert central.one("Deployment")["spec"]["strategy"] == {"type": "Recreate"}


def test_an_existing_claim_is_used_and_not_made():
    chart = render({"jobs": MODES["central"]["jobs"] | {"persistence": {"existingClaim": "mine"}}})
    assert chart.volume("jobs", "state")["persistentVolumeClaim"] == {"claimName": "mine"}
    assert not chart.all("PersistentVolumeClaim")


def test_one_value_turns_on_the_clusters_jobs_without_rights_or_a_claim():
    chart = render({"prometheus": PROMETHEUS, "jobs": {"kubernetes": {"enabled": True}}})
    check_command(chart.containers["jobs"]["args"])
    assert chart.containers["jobs"]["args"][-1] == f"--prometheus.url={PROMETHEUS['url']}"
    assert chart.volume("jobs", "state") == {"name": "state", "emptyDir": {}}
    assert not chart.all("ServiceAccount", "Role", "ClusterRole", "PersistentVolumeClaim")


@pytest.mark.parametrize("more", [{"persistence": {"enabled": True}}, MODES["central"]["jobs"]])
def test_the_clusters_jobs_may_be_chosen_and_kept_on_a_claim(more):
    chosen = {"enabled": True, "match": 'namespace=~"etl|a$"'}
    chart = render({"prometheus": PROMETHEUS, "jobs": {"kubernetes": chosen, **more}})
    assert '--match=namespace=~"etl|a$$"' in chart.containers["jobs"]["args"]
    assert chart.volume("jobs", "state")["persistentVolumeClaim"] == {"claimName": "loadvane-jobs"}
    assert chart.one("PersistentVolumeClaim")


def test_restricted_has_no_host_volume_and_no_root():
    chart = render(MODES["restricted"])
    for pod in (template["spec"] for template in chart.templates):
        assert "initContainers" not in pod
        assert not any("hostPath" in volume for volume in pod["volumes"])
    assert f"--prometheus.url={PROMETHEUS['url']}" in chart.containers["node"]["args"]


def test_the_kubelet_may_not_change_the_group_of_claimed_logs():
    assert render(MODES["central"]).volume("jobs", "logs")["persistentVolumeClaim"]["readOnly"]


def test_a_config_change_restarts_only_the_pods_that_read_it():
    before = render(MODES["central"])
    after = render({"jobs": MODES["central"]["jobs"] | {"config": {"history": {"retention": "30d"}}}})
    assert after.one("DaemonSet") == before.one("DaemonSet")
    assert after.one("Deployment")["spec"]["template"] != before.one("Deployment")["spec"]["template"]
    changed = render({"node": {"config": {"history": 20}}})
    assert changed.templates != render({}).templates
    assert yaml.safe_load(changed.one("ConfigMap", "-node")["data"]["loadvane.yml"]) == {"history": 20}


def test_probes_follow_tls():
    tls = render({"web": {"tlsSecret": "tls", "configSecret": "web"}})
    assert tls.containers["node"]["livenessProbe"]["httpGet"]["scheme"] == "HTTPS"
    assert "web-config.yml" not in tls.one("ConfigMap", "-node")["data"]
    mutual = render(MODES["everything"]).containers
    assert "tcpSocket" in mutual["node"]["livenessProbe"]
    assert mutual["watcher"]["livenessProbe"]["httpGet"]["scheme"] == "HTTP"


def test_the_network_policy_admits_the_given_peers_and_the_test_pod():
    chart = render(MODES["everything"])
    (rule,) = chart.one("NetworkPolicy")["spec"]["ingress"]
    given, own, paths = rule["from"]
    assert paths["podSelector"]["matchLabels"] == chart.one("Service", "-paths")["spec"]["selector"]
    assert given == PEER
    assert own["podSelector"]["matchLabels"].items() <= chart.one("Pod")["metadata"]["labels"].items()
    assert sorted(port["port"] for port in rule["ports"]) == [9090, 19876, 19877, 19878, 19879]


def test_the_manuals_examples_render():
    blocks = re.findall(r"^```yaml\n(.*?)^```", (ROOT / "docs/deployment.md").read_text(), re.MULTILINE | re.DOTALL)
    forecaster, restricted, central, _web_config, alerts = map(yaml.safe_load, blocks)
    assert render(forecaster).containers.keys() == {"forecaster", "paths"}
    assert "172800" in render(alerts).one("ConfigMap", "-prometheus")["data"]["capacity.yml"]
    check_command(render(restricted).containers["node"]["args"])
    assert render(central).containers["jobs"]["args"][-1] == "/logs/jobcomp.log"


def test_names_of_logs_stay_text():
    chart = render({"jobs": {"volume": HOST_LOGS, "logs": ['a: "b" #c', "$(HOME)", "--sacct", "é\n"]}})
    assert chart.containers["jobs"]["args"][-4:] == ['/logs/a: "b" #c', "/logs/$$(HOME)", "/logs/--sacct", "/logs/é\n"]


@pytest.mark.parametrize("release", ["a" * 53, "v1.2", "123", "no"])
def test_any_release_name_gives_valid_names(release):
    chart = render(MODES["everything"], release=release)
    assert len(chart.one("StatefulSet")["metadata"]["name"]) <= 52
    for service in chart.all("Service"):
        assert re.fullmatch(r"[a-z]([-a-z0-9]{0,61}[a-z0-9])?", service["metadata"]["name"])
        assert service["spec"]["selector"]["app.kubernetes.io/instance"] == release


@pytest.mark.parametrize(
    ("values", "advice"),
    [
        ({"restricted": True}, "set prometheus.url"),
        ({"restricted": True, "prometheus": PROMETHEUS, "jobs": {"volume": CLAIMED_LOGS}}, "jobs.mode=central"),
        (MODES["restricted"] | {"jobs": {"volume": HOST_LOGS, "mode": "central"}}, "persistentVolumeClaim"),
        ({"jobs": {"mode": "central"}}, "jobs.volume"),
        ({"jobs": {"logs": ["jobs.log"]}}, "jobs.volume"),
        ({"jobs": {"volume": HOST_LOGS, "logs": ["/var/log/jobs/a.log"]}}, "write a.log"),
        ({"image": {"repository": "registry.example:5000/loadvane:0.1.0"}}, "image.tag"),
        ({"image": {"repository": "loadvane@sha256:" + "0" * 64}}, "image.digest"),
        ({"prometheus": {"monitor": {"enabled": True, "scrapeTimeout": "30s"}}}, "monitor.scrapeTimeout"),
        ({"prometheus": {"monitor": {"enabled": True, "interval": "1m30s"}}}, "monitor.interval to 1m"),
        ({"prometheus": {"scrapeConfig": {"scrape_timeout": "30s"}}}, "scrapeConfig.scrape_timeout"),
        ({"prometheus": {"scrapeConfig": {"scrape_interval": "5m"}}}, "scrapeConfig.scrape_interval to 1m"),
        ({"jobs": {"kubernetes": {"enabled": True}}}, "set prometheus.url"),
        ({"prometheus": PROMETHEUS, "jobs": {"kubernetes": {"enabled": True}, "volume": HOST_LOGS}}, "mode=central"),
        ({"prometheus": PROMETHEUS, "jobs": {"kubernetes": {"enabled": True}, "logs": ["a.log"]}}, "jobs.volume"),
        ({"watcher": {"enabled": True}}, "set prometheus.url"),
        ({"web": {"clientCertificates": True}}, "set web.tlsSecret"),
        ({"networkPolicy": {"enabled": True}}, "networkPolicy.from"),
        ({"prometheus": {"monitr": {"enabled": True}}}, "monitr"),
        ({"prometheus": {"url": "prometheus:9090"}}, "url"),
    ],
)
def test_values_that_cannot_work_are_refused(values, advice):
    result = helm("template", CHART, values=values)
    assert result.returncode == 1
    assert advice in result.stderr.partition("Error:")[2]


@pytest.mark.parametrize("mode", ["sidecar", "central"])
def test_the_estimator_serves_other_pods_unless_told_not_to(mode):
    for choice, served in ({}, True), ({"allowAnyone": False}, False):
        chart = render({"jobs": {"volume": {"hostPath": {"path": "/var/log/jobs"}}, "mode": mode, **choice}})
        assert ("--web.allow-anyone" in chart.containers["jobs"]["args"]) == served
