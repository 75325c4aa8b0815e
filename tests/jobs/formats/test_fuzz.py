import contextlib
import random
import re
from pathlib import Path

import msgspec
import pytest

from loadvane.common.errors import InputError
from loadvane.jobs.formats import read_logs
from loadvane.jobs.record import Job

SAMPLES = sorted(Path(__file__).with_name("samples").iterdir())
NASTY = [
    *(b"", b"-1", b"0", b"nan", b"inf", b"1e308", b"9" * 30, b"9" * 5000, b"-", b":", b"1:1:1:1", b"1-", b"1.2.3G"),
    *(
        b"0001-01-01",
        b"9999-12-31T23:59:59-23:59",
        b"null",
        b"[]",
        b"{}",
        b"[" * 3000,
        b'"',
        b"\\ud800",
        b"\xff",
        b"\0",
    ),
    *(b"\n", b"\r", b"|", b",", b";", b" ", b"\t", "²".encode(), "\x85".encode(), b"999999999999999999", b"1e17P"),
]
ROUNDS = 100


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.name)
def test_a_mangled_log_gives_sound_jobs_or_a_clear_error(sample, tmp_path):
    chance, pieces = random.Random(1), re.split(rb"([\w.]+)", sample.read_bytes())
    for _ in range(ROUNDS):
        mangled = pieces.copy()
        for _ in range(chance.randint(1, 3)):
            mangled[chance.randrange(len(mangled))] = chance.choice(chance.choice([NASTY, NASTY, pieces]))
        content = b"".join(mangled)
        (tmp_path / "log").write_bytes(content[: chance.choice([None, None, chance.randrange(len(content))])])
        with contextlib.suppress(InputError):
            for job in read_logs([tmp_path / "log"]):
                assert job.application
                assert msgspec.json.decode(msgspec.json.encode(job), type=Job) == job
