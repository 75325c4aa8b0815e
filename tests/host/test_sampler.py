import math

import psutil
import pytest

from harness.node import Procfs
from loadvane.host import collectors
from loadvane.host.sampler import Sampler

pytestmark = pytest.mark.skipif(not psutil.LINUX, reason="only Linux has a procfs")


@pytest.fixture
def procfs(tmp_path):
    return Procfs(tmp_path)


@pytest.fixture
def sampler(procfs):
    primed = Sampler(procfs.path)
    primed.read()
    return primed


def test_free_memory_is_what_is_available(sampler):
    sample = sampler.read()
    assert (sample["free_mem"], sample["total_mem"], sample["free_swap"]) == (5735232 * 1024, 8 << 30, 1 << 30)


def test_old_kernels_get_an_estimate_of_available_memory(procfs, sampler):
    procfs.edit("meminfo", "MemAvailable:    5735232 kB\n", "")
    assert sampler.read()["free_mem"] == (170024 + 5242880) * 1024


def test_available_memory_never_exceeds_the_total(procfs, sampler):
    procfs.write("meminfo", "MemTotal: 1048576 kB\nMemFree: 1200000 kB\nMemAvailable: 1331200 kB\n")
    sample = sampler.read()
    assert 0 < sample["free_mem"] <= sample["total_mem"] == 1 << 30


def test_load_comes_from_the_chosen_procfs(sampler):
    sample = sampler.read()
    assert (sample["load_avg"], sample["load5"], sample["load15"]) == (7.25, 3.5, 1.75)


@pytest.mark.parametrize("fall", [{"iowait": -1}, {"steal": -832457433}])
def test_a_falling_counter_adds_nothing(procfs, sampler, fall):
    procfs.spend(user=50, idle=50, **fall)
    assert sampler.read()["cpu_idle"] == pytest.approx(0.5)


def test_shares_count_guests_once(procfs, sampler):
    procfs.spend(user=30, guest=30, nice=10, system=5, softirq=5, iowait=20, steal=5, idle=25)
    sample = sampler.read()
    assert (sample["cpu_user"], sample["cpu_system"], sample["cpu_iowait"], sample["cpu_idle"]) == pytest.approx(
        (0.4, 0.1, 0.2, 0.25)
    )


def test_the_interval_in_which_a_cpu_goes_offline_is_skipped(procfs, sampler):
    procfs.spend(cpus=(0, 1, 8, 9))
    assert sampler.read()["cpus"] == 4
    procfs.spend(cpus=(0, 1, 8), user=50, idle=-25_000)
    sample = sampler.read()
    assert sample["cpus"] == 3
    assert math.isnan(sample["cpu_idle"])
    procfs.spend(cpus=(0, 1, 8), user=10, idle=90)
    assert sampler.read()["cpu_idle"] == pytest.approx(0.9)


def test_one_cpu_swapped_for_another_is_no_spike(procfs, sampler):
    procfs.spend(cpus=(0, 2), user=50, idle=-25_000)
    assert math.isnan(sampler.read()["cpu_idle"])


@pytest.mark.parametrize("content", ["", "junk\n", "nan -1 inf\n"])
@pytest.mark.parametrize(
    ("file", "lost"),
    [
        ("loadavg", {"load_avg", "load5", "load15"}),
        ("meminfo", {"free_mem", "total_mem", "free_swap"}),
        ("stat", {"cpus", "cpu_user", "cpu_system", "cpu_iowait", "cpu_idle"}),
    ],
)
def test_a_failing_source_costs_only_its_own_figures(procfs, sampler, file, lost, content):
    procfs.spend(user=50, idle=50)
    sound = sampler.read()
    procfs.spend(user=50, idle=50)
    procfs.write(file, content)
    assert sound.keys() - sampler.read().keys() == lost
    assert any(trouble.present for trouble in sampler.troubles.values())


def test_users_are_unknown_without_login_records(sampler, monkeypatch, tmp_path):
    records = tmp_path / "utmp"
    monkeypatch.setattr(psutil, "users", list)
    monkeypatch.setattr(collectors, "LOGIN_RECORDS", [records])
    assert math.isnan(sampler.read()["users"])
    records.write_bytes(bytes(384))
    assert sampler.read()["users"] == 0
