"""Reading logs with the records of the last time, up to the first block of bytes that has changed."""

from collections import deque
from collections.abc import Iterable, Iterator
from functools import partial
from io import BufferedReader, RawIOBase
from itertools import takewhile
from pathlib import Path

import msgspec

from loadvane.common.files import open_bytes
from loadvane.jobs.cache.folder import CacheFolder, digest
from loadvane.jobs.formats import Skipped
from loadvane.jobs.formats.ordered import PlacedJob, placed, read_in_order
from loadvane.jobs.formats.reader import HEAD_BYTES, LogReader, ReadPosition
from loadvane.jobs.packed import PackedJob

BLOCK = HEAD_BYTES  # a format is told from so many bytes, so reading may resume only after them
_FEWEST_JOBS, _MOST_FILES = 50, 10_000
_WORTH_SAVING = 0.02  # of the jobs: to parse so many again takes about as long as to save them all
_decode_jobs = msgspec.msgpack.Decoder(list[PlacedJob]).decode


class _Segment(msgspec.Struct, array_like=True):
    """The records of about one block."""

    skipped: Skipped
    # Where reading may resume after it, and how far the file must be unchanged for that: a record ends only where
    # the next one begins.
    end: ReadPosition
    depends_on: int | None
    jobs: memoryview = memoryview(b"")


class _SavedFile(msgspec.Struct):
    blocks: list[bytes] = []  # their digests. The last block is a short one, and may be empty
    segments: list[_Segment] = []


class _HashingStream(RawIOBase):
    """Notes the digest of each block as it is read, so the digests are of the very bytes that were parsed."""

    def __init__(self, stream: BufferedReader) -> None:
        self._stream, self._ahead = stream, deque[bytes]()
        self.digests: list[bytes] = []
        self._ended = False

    def read_ahead_while_like(self, digests: list[bytes]) -> int:
        """Returns how many blocks were alike."""
        for count, wanted in enumerate(digests):
            if not self._read_block() or self.digests[-1] != wanted:
                return count
        return len(digests)

    def _read_block(self) -> bool:
        if self._ended:
            return False
        self._ahead.append(block := self._stream.read(BLOCK))
        self.digests.append(digest(block))
        self._ended = len(block) < BLOCK
        return True

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        if not self._ahead and not self._read_block():
            return 0
        block = self._ahead.popleft()
        count = min(len(block), len(buffer))
        buffer[:count] = block[:count]
        if count < len(block):
            self._ahead.appendleft(block[count:])
        return count


def read_cached(paths: Iterable[Path], skipped: Skipped) -> list[PackedJob]:
    """What `read_in_order` gives."""
    folder = CacheFolder("records", _MOST_FILES)
    jobs = (
        read_in_order(paths, skipped, partial(_read_file, folder)) if folder.usable else read_in_order(paths, skipped)
    )
    folder.prune()
    return jobs


def _read_file(folder: CacheFolder, path: Path, skipped: Skipped) -> list[PlacedJob]:
    key = str(path), str(path.absolute())  # messages and Snakemake's rules are named after the path as it is given
    saved = msgspec.msgpack.decode(entry, type=_SavedFile) if (entry := folder.load(key)) else _SavedFile()
    with open_bytes(path) as stream:
        content = _HashingStream(stream)
        alike = content.read_ahead_while_like(saved.blocks)
        if alike and alike == len(saved.blocks):
            kept, new = saved.segments, []
        else:
            kept = list(takewhile(lambda one: one.depends_on and one.depends_on < alike * BLOCK, saved.segments))
            new = list(_segments(BufferedReader(content, BLOCK), path, kept[-1].end if kept else ReadPosition()))
    jobs = [job for segment in kept for job in _decode_jobs(segment.jobs)]
    segments, reused = list(kept), len(jobs)
    for segment, its_jobs in new:
        segment.jobs = memoryview(msgspec.msgpack.encode(its_jobs))
        segments.append(segment)
        jobs += its_jobs
    if len(jobs) < _FEWEST_JOBS:
        folder.delete(key)
    elif len(content.digests) < len(saved.blocks) or len(jobs) - reused > _WORTH_SAVING * len(jobs):
        folder.save(key, msgspec.msgpack.encode(_SavedFile(content.digests, segments)))
    for segment in segments:
        skipped.extend(segment.skipped)
    return jobs


def _segments(stream: BufferedReader, path: Path, start: ReadPosition) -> Iterator[tuple[_Segment, list[PlacedJob]]]:
    jobs, skipped, pending = list[PlacedJob](), Skipped(), Skipped()  # `pending` is since the last job
    position, end = ReadPosition(start.offset, start.line, start.header), start
    reader, full_at = LogReader(stream, path, lambda cause: pending.add(cause)), start.offset + BLOCK
    for job in reader.jobs(position):
        if position.offset > end.offset >= full_at:
            yield _Segment(skipped, end, position.offset if reader.resumes_exactly else None), jobs
            jobs, skipped, full_at = [], Skipped(), end.offset + BLOCK
        if pending.count:
            skipped.extend(pending)
            pending = Skipped()
        jobs.append(placed(job, position.line))
        end = ReadPosition(position.offset, position.line, position.header)
    skipped.extend(pending)
    yield _Segment(skipped, end, None), jobs
