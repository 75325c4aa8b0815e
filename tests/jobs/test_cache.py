"""Whatever happens to a log or to the cache, the answers are those of a run from scratch."""

import gzip
import io
import json
import os
import random
import resource
import shutil
import subprocess
import sys
import time
from pathlib import Path

import msgspec
import pytest

import loadvane as package
from benchmarks.job_speed import SAMPLES, grown, usual_dump
from harness.processes import LOADVANE, loadvane
from loadvane.jobs.advice.advisor import Advisor
from loadvane.jobs.cache import folder, records
from loadvane.jobs.cache.folder import CacheFolder
from loadvane.jobs.cache.learning import BLOCK, learn_cached
from loadvane.jobs.cache.records import read_cached
from loadvane.jobs.estimator.estimator import Estimator
from loadvane.jobs.formats import Skipped
from loadvane.jobs.formats.ordered import placed, read_in_order
from loadvane.jobs.packed import PackedJob, pack
from loadvane.jobs.record import Job
from loadvane.jobs.settings import EstimateSettings

JOBS = 1500
SETTINGS = EstimateSettings()


@pytest.fixture
def cache():
    return Path(os.environ["XDG_CACHE_HOME"], "loadvane")


@pytest.fixture(scope="module")
def dump(tmp_path_factory):
    """The lines of a sacct dump. Its jobs end out of order, and each has three lines."""
    return usual_dump(tmp_path_factory.mktemp("dump"), JOBS + 600, applications=12).read_text().splitlines(True)


@pytest.fixture(scope="module")
def jobs(dump, tmp_path_factory):
    (log := tmp_path_factory.mktemp("log") / "sacct.txt").write_text("".join(dump))
    return [job.unpack() for job in read_in_order([log], Skipped())]


@pytest.fixture
def log(dump, tmp_path):
    (path := tmp_path / "sacct.txt").write_text("".join(dump[: 1 + 3 * JOBS]))
    return path


@pytest.fixture
def read(monkeypatch):
    """Checks the jobs and the warnings against a plain reading. Returns how many records were parsed."""

    def check(*logs):
        parsed = []
        with monkeypatch.context() as patch:
            patch.setattr(records, "placed", lambda job, line: parsed.append(job) or placed(job, line))
            found = read_cached(logs, skipped := Skipped())
        assert (found, skipped) == (read_in_order(logs, plainly := Skipped()), plainly)
        return len(parsed)

    return check


def entries(cache):
    return sorted(path for path in cache.rglob("*") if path.is_file())


@pytest.mark.parametrize("sample", sorted(SAMPLES.iterdir()), ids=lambda path: path.name)
def test_a_log_of_any_format_is_parsed_only_from_where_it_grew(sample, tmp_path, read):
    log = grown(sample, tmp_path, copies=max(500_000 // sample.stat().st_size, 60))
    whole = log.read_bytes()
    log.write_bytes(whole if sample.suffix == ".json" else whole[: len(whole) * 9 // 10])
    first = read(log)
    assert read(log) == 0
    log.write_bytes(whole)
    assert read(log) < first or sample.suffix == ".json"


def test_a_log_may_be_cut_edited_and_damaged_anywhere(log, read):
    chance, whole = random.Random(1), log.read_bytes()[: 5 * records.BLOCK]
    for _ in range(25):
        at = chance.choice([chance.randrange(1000, len(whole)), chance.randint(1, 4) * records.BLOCK])
        at += chance.choice([0, chance.randint(-300, 300)])
        change = chance.choice([b"", b"7", b"\n", b"|", b"\nnonsense\n"])
        log.write_bytes(whole[:at] + change + chance.choice([b"", whole[at:], whole[at + 1 :], whole[at + 1 :]]))
        read(log)


def test_an_edit_that_keeps_the_size_and_the_time_is_seen(log, read):
    read(log)
    status = log.stat()
    log.write_text(log.read_text().replace("\n700|user", "\n700|USER"))
    os.utime(log, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert 0 < read(log) < JOBS


def test_the_warnings_of_the_part_that_is_not_parsed_again_are_kept(log, read):
    lines = log.read_text().splitlines(True)
    lines[1::150] = (line.replace("|360|", "|soon|") for line in lines[1::150])
    log.write_text("".join(lines[:-3]))
    read(log)
    log.write_text("".join(lines))
    assert read(log) < JOBS / 4
    read_cached([log], skipped := Skipped())
    assert skipped.count == JOBS / 50


def test_a_date_that_told_days_from_months_still_does_so_when_the_log_grows(tmp_path, read):
    rows = [f"{'job' * 20},{n},{25 if n == 200 else 1}/02/2024 10:00\n" for n in range(1, 4000)]
    for count in 3500, 4000:
        (log := tmp_path / "jobs.csv").write_text("application,run_time,end_time\n" + "".join(rows[:count]))
        read(log)


def test_rotated_packed_and_overlapping_logs(log, dump, read):
    read(log)
    (older := log.with_name("sacct.txt.1.gz")).write_bytes(gzip.compress(log.read_bytes(), 1))
    log.write_text("".join([dump[0], *dump[1 + 3 * (JOBS - 100) :]]))
    assert read(log, older) == JOBS + 700
    assert read(older, log) == read(log.parent) == 0


def test_standard_input_is_cached_too(log, dump, monkeypatch):
    def piped(text):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(text.encode()))))
        return read_cached([Path("-")], Skipped())

    piped(log.read_text())
    log.write_text("".join(dump))
    lines = []
    monkeypatch.setattr(records, "placed", lambda job, line: lines.append(line) or placed(job, line))
    assert piped("".join(dump)) == read_in_order([log], Skipped())
    assert min(lines) > 2 * JOBS


def test_a_number_of_any_size_is_cached(tmp_path, read):
    line = json.dumps({"application": "align", "run_time": 60, "read_bytes": 10**30})
    (log := tmp_path / "jobs.jsonl").write_text(f"{line}\n" * JOBS)
    assert (read(log), read(log)) == (JOBS, 0)
    found = [job.unpack() for job in read_cached([log], Skipped())]
    assert found[0].read_bytes == 10**30
    assert learn(found)[1] == JOBS


def advice(estimator):
    asked = [Job(application=f"app{number}", user=f"user{number}", cpus=4) for number in range(1, 12)]
    return msgspec.json.encode(Advisor(estimator, sampling_interval=30).advise_each(asked))


def learn(jobs, settings=SETTINGS):
    """The advice, and how many jobs were learned for it."""
    counts, learn_unscored = [], Estimator.learn_unscored
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            Estimator,
            "learn_unscored",
            lambda self, some, *rest: counts.append(len(some := list(some))) or learn_unscored(self, some),
        )
        return advice(learn_cached(list(map(pack, jobs)), settings, lambda _: None)), sum(counts)


def from_scratch(jobs, settings=SETTINGS):
    (estimator := Estimator(settings)).learn_unscored(jobs)
    return advice(estimator)


def test_only_the_jobs_after_the_first_change_are_learned_again(jobs):
    edited = [*jobs[:1700], msgspec.structs.replace(jobs[1700], memory=1e12), *jobs[1701:]]
    steps = [
        (jobs[:JOBS], JOBS),
        (jobs[:JOBS], JOBS % BLOCK),
        (jobs[:1300] + jobs[1301:], len(jobs) - 1 - 5 * BLOCK),  # grown
        (jobs, len(jobs) - 4 * BLOCK),  # a job came late, and the checkpoint before it is a block earlier
        (edited, len(jobs) - 6 * BLOCK),
        (jobs[:1600], 1600 - 6 * BLOCK),  # cut short
        (jobs[10:JOBS], JOBS - 10),  # the oldest are gone
    ]
    for some, to_learn in steps:
        assert learn(some) == (from_scratch(some), to_learn)


def test_a_second_call_decodes_only_the_jobs_that_it_learns(log, dump, monkeypatch):
    learn_cached(read_cached([log], Skipped()), SETTINGS, lambda _: None)
    log.write_text("".join(dump[: 1 + 3 * (JOBS + 10)]))
    decoded, unpack = [], PackedJob.unpack
    monkeypatch.setattr(PackedJob, "unpack", lambda job: decoded.append(job) or unpack(job))
    learn_cached(read_cached([log], Skipped()), SETTINGS, lambda _: None)
    assert 10 <= len(decoded) <= 2 * BLOCK


def test_only_settings_that_change_what_is_learned_start_afresh(jobs):
    learn(some := jobs[: 4 * BLOCK])
    for changes, to_learn in ({"miss_rate": 0.2, "method": "max"}, 0), ({"node_speeds": {"n1*": 3.0}}, len(some)):
        settings = EstimateSettings(**changes)
        assert learn(some, settings) == (from_scratch(some, settings), to_learn)


def estimate(log, **variables):
    result = loadvane("jobs", "estimate", log, "--json", env=os.environ | variables)
    assert result.returncode == 0, result.stderr
    return result.stdout, result.stderr


def test_commands_at_once_and_with_no_room_or_no_folder_all_give_one_answer(log, cache):
    expected = estimate(log, XDG_CACHE_HOME="/dev/null")
    command, pipes = [*LOADVANE, "jobs", "estimate", log, "--json"], {"stdout": -1, "stderr": -1, "text": True}
    full = subprocess.Popen(command, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (99, 99)), **pipes)
    assert full.communicate() == expected
    assert not entries(cache)
    for process in [subprocess.Popen(command, **pipes) for _ in range(2)]:
        assert process.communicate() == expected
    written = [path.stat().st_ino for path in entries(cache)]
    assert estimate(log) == expected
    assert [path.stat().st_ino for path in entries(cache)] == written
    assert len(written) == 2


def test_a_damaged_entry_is_a_miss(cache):
    (kept := CacheFolder("records", 1)).save("key", content := bytes(range(100)))
    (path,) = entries(cache)
    whole = path.read_bytes()
    assert kept.load("key") == content
    for at in range(len(whole)):
        for damaged in whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]:
            path.write_bytes(damaged)
            assert kept.load("key") is None


@pytest.mark.parametrize("change", ["version", "zone", "jobs/estimator/prior.npz", "jobs/formats/sacct.py"])
def test_another_version_model_or_time_zone_uses_no_entry(change, tmp_path, monkeypatch):
    for part in "common", "jobs":
        shutil.copytree(Path(package.__file__).with_name(part), tmp_path / part)
    monkeypatch.setattr(package, "__file__", str(tmp_path / "__init__.py"))
    monkeypatch.setattr(folder, "_environment", folder._environment.__wrapped__)
    (kept := CacheFolder("records", 1)).save("key", b"1")
    assert kept.load("key") == b"1"
    with monkeypatch.context() as patch:
        if change == "version":
            patch.setattr(package, "__version__", "99")
        elif change == "zone":
            patch.setenv("TZ", "ABC-3:21")
            time.tzset()
        else:
            (tmp_path / change).write_bytes(b"other")
        found = kept.load("key")
    time.tzset()
    assert found is None


def test_only_its_user_can_read_the_cache_and_no_other_users_is_used(log, cache, monkeypatch, read):
    mask = os.umask(0)
    try:
        read(log)
    finally:
        os.umask(mask)
    assert [path.stat().st_mode & 0o077 for path in (cache, *cache.rglob("*"))] == [0, 0, 0]
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    (other := CacheFolder("records", 0)).save("key", b"1")
    other.prune()
    assert not other.usable
    assert len(entries(cache)) == 1


def test_jobs_that_leave_a_log_leave_the_cached_records(log, dump, cache, read):
    read(log)
    log.write_text("".join(dump[:10]))
    read(log)
    assert not entries(cache)


def test_the_cache_drops_what_was_used_longest_ago(cache, monkeypatch):
    def left(most):
        CacheFolder("records", most).prune()
        return [key for key in range(5) if (cache / "records" / folder._name(key)).exists()]

    kept = CacheFolder("records", 5)
    for key, days in enumerate([1, 2, 3, 4, 8]):
        kept.save(key, b"1")
        os.utime(cache / "records" / folder._name(key), (time.time() - days * 86_400,) * 2)
    kept.load(3)
    assert left(5) == [0, 1, 2, 3]
    assert left(3) == [0, 1, 3]
    monkeypatch.setattr(folder, "MAX_BYTES", entries(cache)[0].stat().st_size)
    assert left(5) == [3]
