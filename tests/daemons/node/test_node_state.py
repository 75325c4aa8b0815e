import errno
import gzip
import json
import os
import shutil
import stat
import zipfile

import numpy as np
import psutil
import pytest

from harness.node import FIXTURES, Node
from loadvane.common.errors import InputError
from loadvane.common.state import StateLock
from loadvane.daemons.node import forecasting
from loadvane.daemons.node import state as state_module
from loadvane.daemons.node.exporter import RETRY_TICKS

pytestmark = pytest.mark.skipif(not psutil.LINUX, reason="only Linux has a procfs")
LOADS = [2 + (tick * 7 % 11) / 8 for tick in range(320)]
LEARNED = 'loadvane_learned_seconds{signal="load_avg"}'


def knowledge(node):
    names = ("loadvane_forecast{", "loadvane_forecast_mean", "loadvane_forecast_upper", "loadvane_learned")
    return {name: value for name, value in node.metrics.items() if name.startswith(names) and "load_avg" in name}


@pytest.fixture(scope="module")
def steady(tmp_path_factory):
    (node := Node(tmp_path_factory.mktemp("steady"))).tick(*LOADS)
    return node


@pytest.mark.parametrize("stop", [lambda node: node.exporter.close(), Node.crash], ids=["stop", "crash"])
def test_a_restart_loses_nothing(tmp_path, steady, stop):
    restarted = Node(tmp_path)
    restarted.tick(*LOADS[:300])
    stop(restarted)
    restarted.start()
    restarted.tick(*LOADS[300:])
    assert knowledge(restarted) == pytest.approx(knowledge(steady), rel=1e-4)
    assert restarted.metrics['loadvane_forecasts_scored_total{horizon="1m",signal="load_avg"}'] == 20


def test_downtime_is_a_gap(tmp_path):
    node = Node(tmp_path, "horizons: [15s]")
    node.tick(1, 1)
    node.exporter.close()
    node.clocks.steady += 45
    node.start()
    node.tick(5)
    assert node.metrics[LEARNED] == 15


def test_a_clock_step_is_still_a_gap_when_replayed_after_a_crash(tmp_path):
    node = Node(tmp_path, "horizons: [1m]")
    node.tick(1, 1, 1)
    node.clocks.offset += 30
    node.tick(5, 5)
    node.crash()
    node.start()
    assert node.metrics[LEARNED] == 0


def test_a_torn_journal_keeps_its_whole_rows(tmp_path):
    node = Node(tmp_path, "horizons: [15s]")
    node.tick(*LOADS[:10])
    node.crash()
    journal = node.state / "node.journal"
    journal.write_bytes(journal.read_bytes()[:-5] + bytes(100))
    node.start()
    assert node.exporter.forecaster.history.count == 9


@pytest.mark.parametrize("unreadable", [False, True])
def test_a_bad_journal_is_logged_and_spares_the_checkpoint(tmp_path, caplog, unreadable):
    node = Node(tmp_path)
    node.tick(*LOADS[:10])
    node.exporter.close()
    journal = node.state / "node.journal"
    journal.write_bytes(b"x" * 72)
    if unreadable:
        journal.unlink()
        journal.mkdir()
    node.start()
    assert node.exporter.forecaster.history.count == 10
    assert ("cannot be read" if unreadable else "left out 2 sample(s)") in caplog.text


@pytest.mark.parametrize(
    "damage",
    [
        lambda _: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data[:5000] + b"\xaa" * 400 + data[5400:],
        lambda data: data.replace(b"(10, 3)", b"( 9, 3)"),
    ],
    ids=["empty", "cut", "overwritten", "array header"],
)
def test_damaged_state_is_set_aside(tmp_path, damage, caplog):
    node = Node(tmp_path)
    node.tick(*LOADS[:10])
    node.exporter.close()
    checkpoint = node.state / "node.npz"
    checkpoint.write_bytes(damaged := damage(checkpoint.read_bytes()))
    node.start()
    assert node.metrics[LEARNED] == 0
    assert [path.read_bytes() for path in node.state.glob("node.npz.damaged-*")] == [damaged]
    assert "node.npz is damaged" in caplog.text


def test_a_checkpoint_that_lacks_arrays_is_set_aside_and_none_of_it_is_used(tmp_path, caplog):
    node = Node(tmp_path)
    node.tick(*LOADS[:30])
    node.exporter.close()
    with np.load(node.state / "node.npz") as state:
        partial = {name: array for name, array in state.items() if name != "usage/dips"}
    np.savez(node.state / "node.npz", **partial)
    node.start()
    assert node.exporter.forecaster.history.count == 0
    assert "node.npz is damaged (it lacks usage/dips)" in caplog.text


@pytest.mark.parametrize(
    ("owner", "name", "error"),
    [
        (forecasting.NodeForecaster, "resume", KeyError("a bug")),
        (forecasting, "restore", ValueError("a bug")),
        (state_module, "_select_columns", IndexError("a bug")),
        (zipfile.ZipFile, "namelist", MemoryError()),
        (zipfile.ZipFile, "namelist", OSError(errno.EMFILE, "Too many open files")),
    ],
)
def test_an_error_that_is_not_damage_stops_the_start_and_changes_no_file(tmp_path, monkeypatch, owner, name, error):
    def fail(*_):
        raise error

    def contents():
        return {path.name: path.read_bytes() for path in node.state.iterdir()}

    node = Node(tmp_path)
    node.tick(*LOADS[:10])
    node.crash()
    before = contents()
    monkeypatch.setattr(owner, name, fail)
    with pytest.raises(type(error)):
        node.start()
    assert contents() == before


def test_state_from_a_newer_version_is_refused_and_left_alone(tmp_path):
    node = Node(tmp_path)
    node.exporter.close()
    np.savez(node.state / "node.npz", format=99)
    before = (node.state / "node.npz").read_bytes()
    with pytest.raises(InputError, match="newer Loadvane"):
        node.start()
    assert (node.state / "node.npz").read_bytes() == before


def test_two_exporters_cannot_share_a_folder(tmp_path):
    with pytest.raises(InputError, match="in use by another"):
        Node(tmp_path).start()


def test_a_deleted_folder_is_written_again(tmp_path):
    node = Node(tmp_path)
    node.tick(*LOADS[:10])
    shutil.rmtree(node.state)
    node.tick(*LOADS[:RETRY_TICKS])
    with pytest.raises(InputError, match="in use by another"):
        StateLock(node.state, "node").renew()
    node.crash()
    node.start()
    assert node.exporter.forecaster.history.count == 10 + RETRY_TICKS


def test_only_the_owner_may_read_the_state(tmp_path):
    node = Node(tmp_path)
    assert {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in (node.state, *node.state.iterdir())} == {0}


def test_a_full_disk_stops_nothing_and_spoils_nothing(tmp_path, monkeypatch, caplog):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    node = Node(tmp_path)
    node.tick(*LOADS[:10])
    node.exporter.close()
    saved = (node.state / "node.npz").read_bytes()
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        node.start()
        node.tick(*LOADS[: 2 * RETRY_TICKS])
        assert (node.metrics["loadvane_state_ok"], caplog.text.count("No space left")) == (0, 1)
        assert (node.state / "node.npz").read_bytes() == saved
    node.tick(*LOADS[: RETRY_TICKS + 1])
    assert node.metrics["loadvane_state_ok"] == 1


@pytest.mark.parametrize("revision", [forecasting.ENGINE_REVISION, -1], ids=["as released", "with other methods"])
def test_state_of_format_1_opens_whole(tmp_path, monkeypatch, revision):
    monkeypatch.setattr(forecasting, "ENGINE_REVISION", revision)
    node = Node(tmp_path, "{interval: 5m, horizons: [5m]}")
    node.crash()
    shutil.copytree(FIXTURES / "node-state-1", node.state, dirs_exist_ok=True)
    node.clocks.steady += 250 * 300
    node.start()
    assert node.exporter.forecaster.history.rows()[1][:, 0].tolist() == LOADS[:250]
    node.tick(2)
    assert node.metrics[LEARNED] == 250 * 300
    assert 'loadvane_window_mean{signal="cpu_idle",window="4h"}' in node.metrics


def test_days_of_usage_in_format_1_open_whole_and_are_saved_as_format_2(tmp_path, caplog):
    """The first release wrote this state and was killed: five days at 2m, busy from 02:00 to 05:00 UTC."""
    node, released = Node(tmp_path, "{interval: 2m, horizons: [2m], compare: []}"), FIXTURES / "node-state-1-days"
    node.crash()
    (node.state / "node.npz").write_bytes(gzip.decompress((released / "node.npz.gz").read_bytes()))
    shutil.copy(released / "node.journal", node.state)
    with np.load(node.state / "node.npz") as state:
        usage = {name: state[f"usage/{name}"] for name in ("steps", "means", "dips")}
    node.clocks.steady += 7 * 120
    node.start()

    times = 1_800_000_000 + 120 * np.arange(-3599, 8)  # the last five are in the journal
    busy = np.where(np.isin(times % 86400 // 3600, (2, 3, 4)), 0.75, 0.25)
    values = np.column_stack(
        [8 * busy + times // 120 % 7 / 8, (12 - 8 * busy - times // 120 % 3 / 4) * 2**30, 1 - busy]
    )
    with np.load(node.state / "node.npz") as state:
        assert (state["format"], state["signals"].tolist()) == (2, ["load_avg", "free_mem", "cpu_idle"])
        np.testing.assert_array_equal(state["times"], times)
        np.testing.assert_array_equal(state["values"], values)
        for name, array in usage.items():
            np.testing.assert_array_equal(state[f"usage/{name}"], array)
    node.tick(2)
    assert node.metrics[LEARNED] == len(times) * 120
    days = json.loads(node.exporter.routes()["/api/v1/days"]({}).body)
    assert days["history_seconds"] == 5 * 86400 + 900
    assert np.argmin(days["signals"]["cpu_idle"]["typical_days"][0]["values"]) // 12 in (2, 3, 4)
    assert "damaged" not in caplog.text
