"""Any query's history, and the commands on it, with a real Prometheus."""

import json
import time

import numpy as np
import pytest

from harness.processes import loadvane
from harness.prometheus import Prometheus
from loadvane.common.errors import InputError
from loadvane.prometheus import client, series
from loadvane.prometheus.settings import PrometheusSettings

DAY, GIB = 86_400, 2**30
NOW = int(time.time()) // 300 * 300
TIMES = range(NOW - 8 * DAY, NOW + 1, 300)
AVAILABLE = "node_filesystem_avail_bytes"


def left(moment):
    return GIB * (40 - 10 * (moment - NOW) / DAY)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    def disk(mountpoint, instance):
        return f'{AVAILABLE}{{mountpoint="{mountpoint}",instance="{instance}",fstype="xfs",job="node"}}'

    history = [
        *(f"{disk('/var', 'db1')} {left(t)} {t}" for t in TIMES),
        *(f"{disk('/', 'db1')} {9 * GIB} {t}" for t in TIMES),
        *(f"{disk('/var', 'gone')} {GIB} {t}" for t in TIMES[:500]),
        *(f"requests_total {t % (5 * DAY)} {t}" for t in TIMES),
    ]
    with Prometheus(tmp_path_factory.mktemp("prometheus"), history=history) as running:
        yield running


def ask(server, command, query, *flags):
    return loadvane(command, "--prometheus.url", server.url, "--query", query, *flags)


def test_history_comes_whole_in_small_replies(server, monkeypatch):
    monkeypatch.setattr(series, "_REPLY_SAMPLES", 600)
    prometheus, sizes, shares = client.Prometheus(PrometheusSettings(server.url), print), [], []
    fetch = prometheus.range

    def counted(*request):
        reply = fetch(*request)
        sizes.append(sum(len(part.values) for part in reply))
        return reply

    monkeypatch.setattr(prometheus, "range", counted)
    times = series.grid(NOW + 7, 300, len(TIMES) + 10)
    _, var, gone = series.fetch_series(prometheus, AVAILABLE, times, 300, shares.append)
    np.testing.assert_array_equal(var.values, [*[np.nan] * 10, *map(left, TIMES)])
    assert np.isnan(gone.values[512:]).all()
    assert sizes[0] == 24
    assert max(sizes) <= 900
    assert sum(shares) == pytest.approx(1)
    with pytest.raises(InputError, match="over 2 series"):
        series.fetch_series(prometheus, AVAILABLE, times, 300, max_series=2)


def test_a_scalar_is_one_series_without_labels(server):
    assert client.Prometheus(PrometheusSettings(server.url), print).instant("2 * 3") == [({}, 6)]


def test_a_filling_disk_is_named_first(server):
    done = ask(server, "forecast", AVAILABLE, "--below", "0")
    _, first, second, *_ = done.stdout.splitlines()
    assert first.startswith("/var on db1 is full in 4 days")
    assert " 40 GiB " in first
    assert second.startswith("/ on db1 is unlikely to be full")
    assert "'/var on gone': not forecast" in done.stderr


def test_each_origin_sees_only_its_own_past(server):
    def at(*origins):
        flags = [f"--at={origin}" for origin in origins]
        found = json.loads(ask(server, "forecast", AVAILABLE, "--ahead=1d", "--json", *flags).stdout)["forecasts"]
        return [one for one in found if one["origin"] == origins[0]]

    together = at(NOW - 2 * DAY + 299, NOW)
    assert together == at(NOW - 2 * DAY + 299)
    assert together[0]["latest"] == left(NOW - 2 * DAY)
    assert together[0]["series"] == f'{AVAILABLE}{{fstype="xfs",instance="db1",job="node",mountpoint="/var"}}'


def test_what_happened_since_the_last_long_step_is_seen(server):
    hour = NOW // 3600 * 3600 - 3600
    full_since = f'{AVAILABLE}{{instance="db1",mountpoint="/"}} * (time() < bool {hour + 600})'
    done = ask(server, "forecast", full_since, "--below=0", "--ahead=30d", f"--at={hour + 3000}", "--json")
    [answer] = json.loads(done.stdout)["forecasts"]
    assert (answer["step"], answer["latest"], answer["latest_time"]) == (3600, 0, hour + 3000)
    assert answer["text"].endswith("is full now")


@pytest.mark.parametrize(
    ("query", "code", "message"),
    [
        ("sum(requests_total)", 0, "looks like a counter: forecast its rate()"),
        ("absent_metric", 2, "gives no series"),
        ("requests_total[5m]", 2, "range vector"),
        ("(requests_total + 1) / 0", 2, "infinite values"),
    ],
)
def test_doubtful_queries_are_explained(server, query, code, message):
    done = ask(server, "forecast", query)
    assert (done.returncode, message in done.stderr) == (code, True), done.stderr


def test_a_query_is_backtested(server):
    flags = "--horizons=2d", "--methods=auto,predict_linear", "--json"
    summary = json.loads(ask(server, "backtest", f'{AVAILABLE}{{instance="db1"}}', *flags).stdout)
    assert [trace["interval"] for trace in summary["traces"]] == [300, 300]
    assert max(summary["signals"][AVAILABLE]["ratios"][method]["2d"] for method in ("auto", "predict_linear")) < 0.5


@pytest.mark.parametrize(
    ("labels", "names"),
    [
        ([{"__name__": "up"}], ["up"]),
        ([{}], ["the query"]),
        (
            [{"mountpoint": "/", "device": "a", "job": "n"}, {"mountpoint": "/x", "device": "b", "job": "n"}],
            ["/", "/x"],
        ),
        ([{"mountpoint": "/", "instance": "a"}, {"mountpoint": "/x", "instance": "b"}], ["/ on a", "/x on b"]),
        ([{"region": "eu", "job": "shop"}, {"region": "us", "job": "shop"}], ["eu", "us"]),
        ([{"device": "eth0", "instance": "a"}, {"device": "eth1", "instance": "a"}], ["eth0 on a", "eth1 on a"]),
        ([{"a": "x"}, {"a": "x", "b": "y"}, {"b": "x"}], ['{a="x"}', '{a="x",b="y"}', '{b="x"}']),
    ],
)
def test_short_names_tell_series_apart(labels, names):
    assert series.short_names(labels, "the query") == names
