"""Whenever a log is rotated, even in the middle of a line or of our reading it, each job is read once."""

import gzip
import itertools
import os
import random

import pytest

from loadvane.jobs.sources.files import FileSource


class Writer:
    """Its jobs have no id or time, so only their place in the log tells them apart."""

    def __init__(self, log, chance):
        self.log, self.chance, self.now, self.jobs = log, chance, 1e9, 0
        self._rotations, self._rest = itertools.count(), ""

    def act(self):
        lines = "".join(f'{{"application": "a", "run_time": {self.jobs + n}}}\n' for n in (1, 2, 3))
        if self.chance.random() < 0.7:
            self.jobs, self._rest = self.jobs + 3, self._rest + lines
        cut = self.chance.randint(0, self.chance.choice([25, len(self._rest)]))  # a file may hold no whole line
        text, self._rest = self._rest[:cut], self._rest[cut:]
        self._add(self.log, text.encode())
        if self.chance.random() < 0.3:
            rotated = self.log.rename(f"{self.log}-2024-01-01-{next(self._rotations)}")
            if self.chance.random() < 0.5:
                self._add(rotated.with_name(f"{rotated.name}.gz"), gzip.compress(rotated.read_bytes()))
                rotated.unlink()
            if self.chance.random() < 0.5:
                self._add(self.log, b"")

    def write(self, text):
        self._add(self.log, (self._rest + text).encode())

    def _add(self, path, content):
        with path.open("ab") as file:
            file.write(content)
        self.now += self.chance.uniform(0.1, 1.5)
        os.utime(path, (self.now, self.now))


@pytest.mark.parametrize("whole_folder", [False, True])
@pytest.mark.parametrize("seed", [*range(8), 146, 341, 484, 590, 953])  # the last are rare meetings of short files
def test_each_job_is_read_once(tmp_path, seed, whole_folder):
    chance = random.Random(seed)
    writer, positions, read = Writer(tmp_path / "jobs.log", chance), {}, {}

    def start():
        return FileSource(tmp_path if whole_folder else writer.log)

    def poll(meddling):
        try:
            for row, job in source.entries(positions.get, writer.now):
                read.setdefault(row.identity, job.run_time)
                if chance.random() < meddling:
                    writer.act()
        except FileNotFoundError:
            assert not writer.log.exists()
        positions.update(source.positions())

    source = start()
    for _ in range(40):
        writer.act()
        source = start() if chance.random() < 0.3 else source
        if chance.random() < 0.6:
            poll(meddling=0.1)
    writer.write("")
    writer.now += 5
    poll(meddling=0)
    assert sorted(read.values()) == list(range(1, writer.jobs + 1))
