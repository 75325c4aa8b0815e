"""The systemd units and the Compose file."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from harness.programs import need
from tests.deploy.chart import ROOT
from tests.deploy.commands import check_command

COMPOSE = ROOT / "deploy/compose"


@pytest.fixture(params=["loadvane-node.service", "loadvane-jobs.service", "loadvane-forecaster.service"])
def unit(request, tmp_path):
    """A copy beside its drop-in, with a program that exists here."""
    shutil.copytree(ROOT / "deploy/systemd", tmp_path, dirs_exist_ok=True)
    copy = tmp_path / request.param
    copy.write_text(copy.read_text().replace("/opt/loadvane/bin/loadvane", need("true")))
    return copy


def analyze(*arguments):
    return subprocess.run([need("systemd-analyze"), *arguments], capture_output=True, text=True)


def test_systemd_has_nothing_to_say_of_the_unit(unit):
    result = analyze("verify", "--man=no", unit)
    assert (result.returncode, result.stderr) == (0, "")
    check_command(re.search(r"^ExecStart=\S+ (.*) \$ARGS$", unit.read_text(), re.MULTILINE)[1].split())


def test_the_unit_is_hardened(unit):
    result = analyze("security", "--offline=true", "--threshold=20", unit)  # an exposure of 2.0 out of 10
    assert result.returncode == 0, result.stdout


def test_the_estimator_may_write_where_job_submit_reads():
    table = re.search(r'"(/\S+/advice\.tsv)"', (ROOT / "deploy/slurm/job_submit.lua").read_text())[1]
    assert f"\nReadWritePaths=-{Path(table).parent}\n" in (ROOT / "deploy/systemd/loadvane-jobs.service").read_text()


def test_compose_publishes_on_loopback_and_mounts_files_that_exist(tmp_path, monkeypatch):
    monkeypatch.setenv("JOB_LOGS", str(tmp_path))
    command = [need("docker-compose"), "--profile=jobs", "config", "--format=json"]
    services = json.loads(subprocess.run(command, cwd=COMPOSE, check=True, capture_output=True).stdout)["services"]
    assert services.keys() == {"node", "forecaster", "node-exporter", "jobs", "prometheus", "grafana"}
    for service in services.values():
        assert [port["host_ip"] for port in service["ports"]] == ["127.0.0.1"]
        for volume in service["volumes"]:
            assert volume["type"] == "volume" or (volume["read_only"] and Path(volume["source"]).exists())
    build = services["node"]["build"]
    assert Path(build["context"], build["dockerfile"]).is_file()
    check_command(services["jobs"]["command"])
    check_command(services["forecaster"]["command"])
    assert "--web.allow-anyone" in services["jobs"]["command"]  # Prometheus is in another container
    (provider,) = yaml.safe_load((COMPOSE / "grafana-dashboards.yml").read_text())["providers"]
    mounts = {volume["target"]: volume["source"] for volume in services["grafana"]["volumes"]}
    home = Path(services["grafana"]["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"])
    assert Path(mounts[provider["options"]["path"]], home.relative_to(provider["options"]["path"])).is_file()


def test_prometheus_accepts_the_compose_config_with_the_rules(tmp_path):
    shutil.copy(COMPOSE / "prometheus.yml", tmp_path)
    (tmp_path / "rules").symlink_to(ROOT / "rules")
    command = [need("promtool"), "check", "config", tmp_path / "prometheus.yml"]
    assert "alerts.yml" in subprocess.run(command, check=True, capture_output=True, text=True).stdout
