import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.programs import need
from loadvane.common.errors import InputError
from loadvane.jobs.record import Job
from loadvane.programs import examples
from loadvane.programs.classifier import Classifier
from loadvane.programs.guess import likely_cpu


@pytest.fixture(scope="module")
def classifier():
    return Classifier(examples.load())


def test_the_bundled_model_judges_programs_it_has_not_seen(cli, programs):
    verdicts = [json.loads(line) for line in cli("classify", "--json", programs).stdout.splitlines()]
    assert [verdict["label"] for verdict in verdicts] == ["cpu"] * 3 + ["io"] * 3
    assert all(0.5 <= verdict["confidence"] < 1 and len(verdict["nearest"]) == 3 for verdict in verdicts)
    assert verdicts[0]["path"] == str(programs / "cpu/fourier")


def test_confidence_matches_accuracy_on_packages_left_out():
    known = examples.load()
    families = sorted({example.family for example in known})
    right, stated = [], []
    for fold in range(5):
        left_out = set(families[fold::5])
        classifier = Classifier([example for example in known if example.family not in left_out])
        for example in known:
            if example.family in left_out:
                verdict = classifier.judge(example.terms)
                right.append(verdict.label == example.label)
                stated.append(verdict.confidence or 0)
    assert np.mean(right) >= 0.93
    assert np.mean(stated) == pytest.approx(np.mean(right), abs=0.04)


def test_stripping_and_great_size_change_nothing(classifier, build):
    program = build("cpu/orbits")
    verdict = classifier.classify(program)
    assert verdict.label == "cpu"
    assert classifier.classify(build("cpu/orbits", "-s")) == verdict
    os.truncate(program, 2**36)
    assert classifier.classify(program) == verdict


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda elf: b"", "empty"),
        (lambda elf: b"#!/bin/sh\ntouch ran\n", "script"),
        (lambda elf: b"MZ" + elf, "not an ELF"),
        (lambda elf: elf[:20], "truncated"),
        (lambda elf: elf[: len(elf) // 2], "truncated"),
        (lambda elf: elf[:-1], "truncated"),
        (lambda elf: elf[:236] + b"UPX!" + elf[240:], "packed with UPX"),
        (lambda elf: elf[:40] + bytes(8) + elf[48:], "section table"),
    ],
)
def test_what_cannot_be_judged_is_unknown_with_the_reason(classifier, programs, tmp_path, spoil, reason):
    (path := tmp_path / "file").write_bytes(spoil((programs / "io/copy").read_bytes()))
    verdict = classifier.classify(path)
    assert (verdict.label, verdict.confidence) == ("unknown", None)
    assert reason in verdict.reason


def test_other_files_that_say_nothing_of_their_work(classifier, build, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    hello = b'int puts(const char *); int main(void) { puts("Hello"); }'
    subprocess.run([need("gcc"), "-xc", "-", "-o", tmp_path / "hello"], input=hello, check=True)
    assert "too few words" in classifier.classify(tmp_path / "hello").reason
    assert "statically linked" in classifier.classify(build("cpu/orbits", "-static")).reason
    assert "object or core file" in classifier.classify(build("io/copy", "-c")).reason
    assert "interpreter" in classifier.classify(Path(sys.executable)).reason
    assert "not a regular file" in classifier.classify(tmp_path / "pipe").reason


@settings(max_examples=150)
@given(damage=st.lists(st.tuples(st.integers(4, 63) | st.integers(-2000, -1), st.integers(0, 255)), max_size=30))
def test_damaged_headers_never_raise(classifier, programs, tmp_path, damage):
    data = bytearray((programs / "io/copy").read_bytes())
    for position, value in damage:
        data[position] = value
    (path := tmp_path / "damaged").write_bytes(data)
    verdict = classifier.classify(path)
    assert (verdict.label == "unknown") == bool(verdict.reason)


def test_examples_replace_the_bundled_model(cli, programs, build, tmp_path):
    shutil.copytree(programs / "cpu", tmp_path / "numeric")
    refused = cli("classify", "--examples", tmp_path, programs / "io/copy")
    assert refused.exit_code == 2
    assert "two or more labels" in refused.stderr
    shutil.copytree(programs / "io", tmp_path / "storage")
    (tmp_path / "storage/README").write_text("notes")
    result = cli("classify", "--json", "--examples", tmp_path, build("io/seek"))
    assert json.loads(result.stdout)["label"] == "storage"
    assert "README: not an ELF" in result.stderr


def test_measured_runs_overrule_the_bundled_model(cli, programs, tmp_path):
    program = programs / "io/copy"
    run = Job(application="copy", executable=str(program), run_time=10, user_time=9.5, system_time=0.1)
    (tmp_path / "runs.jsonl").write_bytes(msgspec.json.encode(run) + b"\n")
    verdict = json.loads(cli("classify", "--json", "--runs", tmp_path / "runs.jsonl", program).stdout)
    assert (verdict["label"], verdict["nearest"][0]["name"]) == ("cpu", "copy")


@pytest.mark.parametrize(
    ("user", "system", "status", "label"),
    [
        (9, 0.1, "completed", "cpu"),
        (4, 0.1, "completed", "cpu"),  # on a busy host
        (3, 7, "completed", "io"),
        (0.5, 0.1, "completed", "io"),
        (9, 0.1, "failed", None),
    ],
)
def test_measured_label(user, system, status, label):
    run = Job(application="a", status=status, run_time=10, user_time=user, system_time=system)
    assert examples.measured_label(run) == label


def test_likely_cpu(programs):
    assert likely_cpu(programs / "cpu/orbits").cores == 1
    assert likely_cpu(programs / "io/copy").cores < 0.5
    assert likely_cpu(programs / "io/copy").basis.startswith("a guess")
    assert likely_cpu("sh").cores is None
    with pytest.raises(InputError, match="no such file"):
        likely_cpu("no-such-program")
