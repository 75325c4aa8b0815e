import json
import socket

import bcrypt
import pytest
import trustme
from click.testing import CliRunner

from harness.fleet import GIB
from harness.processes import daemon, eventually, free_port
from harness.programs import need
from loadvane.cli.main import main
from loadvane.daemons.web.replies import Reply
from loadvane.placement.gauges import survey
from loadvane.prometheus.client import Point, Prometheus
from loadvane.prometheus.exporters import ScrapedExporters
from loadvane.prometheus.settings import PrometheusSettings

JOB = ("--cpu", "3", "--memory", "6G")


def place(*arguments):
    return CliRunner().invoke(main, ["place", *map(str, arguments)], catch_exceptions=False)


def answer(*arguments):
    result = place(*arguments, "--json")
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


@pytest.fixture(params=["nodes", "prometheus"])
def ranking(request, addresses):
    """The nodes by name, best first, whichever way they are found."""
    if request.param == "nodes":
        source = ["--nodes", ",".join(addresses.values())]
    else:
        source = ["--prometheus.url", request.getfixturevalue("prometheus").url, "--match", 'pool="main"']
    names = {address: name for name, address in addresses.items()}
    return lambda *job: {names.get(node["name"], node["name"]): node for node in answer(*source, *job)["nodes"]}


@pytest.fixture
def calm(addresses):
    return "--nodes", addresses["calm"]


@pytest.fixture
def log(tmp_path):
    runs = [{"job_id": str(n), "application": "align", "run_time": 600 + n, "memory": GIB + n} for n in range(40)]
    (path := tmp_path / "runs.jsonl").write_text("".join(f"{json.dumps(run | {'cpu_time': 1240})}\n" for run in runs))
    return path


def test_a_short_job_goes_to_the_idlest_node(ranking):
    assert list(ranking(*JOB, "--run-time", "40m")) == ["nightly", "hoarder", "calm", "young", "fast", "tiny"]


def test_a_long_job_avoids_what_is_coming(ranking):
    nodes = ranking(*JOB, "--run-time", "4h")
    assert list(nodes)[:2] == ["calm", "young"]
    assert nodes["calm"]["probability"] > 0.95
    assert nodes["nightly"]["reason"].startswith("will likely run short of CPU")
    assert nodes["hoarder"]["reason"].startswith("will likely run short of memory")
    assert nodes["tiny"]["reason"] == "too small: it has 2 cores in all"
    assert (nodes["young"]["probability"], nodes["young"]["reason"]) == (
        None,
        "too little history; it has room for now",
    )
    assert nodes["fast"]["duration"] == 7200


def test_a_burst_is_spread(ranking):
    nodes = ranking("--cpu", "2.5", "--run-time", "30m", "--count", "6")
    assert {name: node["jobs"] for name, node in nodes.items() if node["jobs"]}.keys() == {"nightly", "hoarder", "calm"}


def test_output_for_a_person_and_for_a_script(prometheus):
    source = ["--prometheus.url", prometheus.url, "--match", 'pool="main"', *JOB, "--run-time", "4h"]
    assert place(*source, "--best").stdout == "calm\n"
    lines = place(*source).stdout.splitlines()
    assert lines[:3] == ["Run time: 4h, given", "CPU:      3 cores, given", "Memory:   6 GiB, given"]
    assert lines[5].split()[:2] == ["calm", "1"]
    crowded = place(*source, "--best", "--count", "30")
    assert (len(crowded.stdout.split()), "tiny" in crowded.stdout) == (30, False)
    assert "there may be no room" in crowded.stderr


def test_exporters_that_are_amiss_in_prometheus_are_reported(prometheus):
    found = answer("--prometheus.url", prometheus.url, "--match", '{pool="odd"}')
    assert found["choices"] == ["plain"]
    causes = {node["name"]: node["cause"] for node in found["missing"]}
    assert causes.keys() == {"stalled", "dead:19876", "-oProxyCommand=x"}
    assert causes["stalled"].startswith("its last sample is 2h")


def test_absurd_gauges_count_as_missing(prometheus):
    class Inflated(Prometheus):
        def instant_copies(self, *query):
            return [Point(labels, value * 1e280) for labels, value in super().instant_copies(*query)]

    assert survey(ScrapedExporters(Inflated(PrometheusSettings(prometheus.url), print), "", "node"), 3600)[0] == []


def test_dead_silent_and_foreign_nodes_are_reported(calm, serving):
    with (
        socket.create_server(("127.0.0.1", 0)) as silent,
        serving({"/api/v1/availability": lambda _: Reply(b"<")}) as web,
    ):
        others = [f"127.0.0.1:{free_port()}", f"127.0.0.1:{silent.getsockname()[1]}", web]
        found = answer("--nodes", ",".join(others), *calm, "--client.timeout", "3s")
    assert [node["name"] for node in found["nodes"]] == [calm[1]]
    causes = ["Connection refused", "no answer within 3 s (--client.timeout)", "its reply is not Loadvane's"]
    assert found["missing"] == [{"name": name, "cause": cause} for name, cause in zip(others, causes, strict=True)]


def test_no_host_is_printed_where_none_will_do(calm):
    for flags, cause in [
        ((*calm, "--memory", "1T"), "large enough"),
        (("--nodes", f"127.0.0.1:{free_port()}"), "answered"),
    ]:
        result = place(*flags, "--best")
        assert (result.exit_code, result.stdout, cause in result.stderr) == (1, "", True)


def test_a_match_that_selects_nothing_is_named(prometheus):
    result = place("--prometheus.url", prometheus.url, "--match", 'pool="none"', "--best")
    assert (result.exit_code, result.stdout, '--match pool="none"' in result.stderr) == (1, "", True)


def test_memory_may_be_given_in_bytes(calm):
    assert answer(*calm, "--memory", GIB)["needs"]["memory"]["value"] == GIB


def test_nodes_behind_tls_and_a_password(machines, serving, tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "pem")
    (tmp_path / "password").write_text("secret\n")
    users = {"ann": bcrypt.hashpw(b"secret", bcrypt.gensalt(4)).decode()}
    config = {"tls_server_config": {"cert_file": "pem", "key_file": "pem"}, "basic_auth_users": users}
    (tmp_path / "web.yml").write_text(json.dumps(config))
    with serving(machines["calm"].exporter.routes(), tmp_path / "web.yml") as address:
        flags = ["--nodes", f"https://{address}", "--best", "--client.timeout", "30s"]
        assert "CERTIFICATE_VERIFY_FAILED" in place(*flags).stderr
        flags += ["--client.ca-file", tmp_path / "ca"]
        assert "--client.username" in place(*flags).stderr
        flags += ["--client.username", "ann", "--client.password-file", tmp_path / "password"]
        assert place(*flags).stdout == "127.0.0.1\n"


def test_needs_from_a_log_and_the_users_own_win(calm, log):
    needs = answer(*calm, "--application", "align", "--log", log, "--memory", "3G", "--executable", "none")["needs"]
    assert 620 < needs["run_time"]["value"] < 1000
    assert needs["cpu"] == {"value": pytest.approx(2, abs=0.1), "source": "from 40 runs"}
    assert needs["memory"] == {"value": 3 * GIB, "source": "given"}


def test_the_sidecar_gives_what_its_log_does(calm, log):
    expected = answer(*calm, "--application", "align", "--log", log)["needs"]
    with daemon("jobs", "serve", log) as sidecar:
        eventually(lambda: sidecar.get("/api/v1/estimate?application=align").json().get("runs") == 40)
        needs = answer(*calm, "--application", "align", "--sidecar", sidecar.url, "--client.timeout", "30s")["needs"]
    for resource, need_ in expected.items():
        assert needs[resource] == need_ | {"value": pytest.approx(need_["value"], rel=0.05)}


def test_needs_from_prometheus_alone(prometheus):
    found = answer("--prometheus.url", prometheus.url, "--match", 'pool="main"', "--application", 'al"ign')
    assert [need["value"] for need in found["needs"].values()] == [14400, 3, 6 * GIB]
    assert found["choices"] == ["calm"]


def test_the_executable_gives_a_guess_where_there_is_no_history(calm, log):
    result = place(*calm, "--application", "pack", "--log", log, "--executable", need("gzip"))
    assert "no run of 'pack' is known" in result.stderr
    assert "a guess from the executable" in result.stdout.splitlines()[1]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ((), "--nodes or --prometheus.url"),
        (("--nodes", "127.0.0.1:port"), "is no address"),
        (("--nodes", "ann:secret@127.0.0.1"), "--client.username"),
        (("--nodes", "127.0.0.1:1", "--application", "align"), "--application needs"),
        (("--nodes", "127.0.0.1:1", "--cpu", "-1"), "is not a number"),
        (("--nodes", "127.0.0.1:1", "--memory", "4000"), "write 4000M"),
        (("--nodes", "127.0.0.1:1", "--run-time", "120"), "needs a unit"),
    ],
)
def test_bad_usage(flags, cause):
    result = place(*flags)
    assert (result.exit_code, cause in result.stderr, "secret" in result.stderr) == (2, True, False)
