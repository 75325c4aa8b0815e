"""Polling the sources, and storing their jobs in the history a batch at a time."""

import time
from collections.abc import Generator, Sequence

from loadvane.common.errors import InputError
from loadvane.jobs.history.job_history import JobHistory
from loadvane.jobs.sources.source import Entry, JobSource

BATCH = 512
_WAIT = 0.05  # seconds, for a source that has no answer yet


class SourcePoller:
    def __init__(self, sources: Sequence[JobSource], interval: float) -> None:
        self.sources, self.interval = sources, interval
        self._polls: dict[JobSource, Generator[Entry | None]] = {}
        self._due = dict.fromkeys(sources, 0.0)
        self.pause = 0.0  # seconds until the next poll is due, as of the last `advance`
        # Added to a source's counters only when it pauses: until then, new jobs may prove to be a moved file's.
        self._read, self._stored = dict.fromkeys(sources, 0), dict.fromkeys(sources, 0)
        for source in sources:
            source.followed = lambda log: any(other.follows(log) for other in sources)

    def advance(self, history: JobHistory) -> bool:
        """Take one batch from each source that is due. Returns whether any has more jobs ready."""
        more = False
        for source in self.sources:
            if self._due[source] <= time.monotonic():
                pause = self._store_batch(source, history)
                self._due[source], more = pause + time.monotonic(), more or not pause
        self.pause = max(min(self._due.values()) - time.monotonic(), 0)
        return more

    @property
    def busy(self) -> bool:
        return bool(self._polls)

    def abandon(self) -> None:
        """Forget what was read but not committed."""
        for source, poll in self._polls.items():
            poll.close()
            source.positions()
            source.new_files.clear()
        self._polls.clear()

    def _store_batch(self, source: JobSource, history: JobHistory) -> float:
        entries: list[Entry] = []
        skipped_before, pause = source.skipped, self._take(source, history, entries)
        files, source.new_files = source.new_files, []
        if (positions := source.positions()) or entries:
            try:
                with history.transaction():
                    new = history.add(entries, time.time())
                    history.save_positions(positions)
                    new -= sum(map(history.replace_earlier, files))
            except Exception:
                source.skipped = skipped_before  # they will be read, and counted, again
                raise
            self._stored[source] += new
            self._read[source] += len(entries)
        if pause:
            new = max(self._stored[source], 0)
            source.jobs, source.duplicates = source.jobs + new, source.duplicates + self._read[source] - new
            source.last_job = time.time() if new else source.last_job
            self._stored[source] = self._read[source] = 0
        return pause

    def _take(self, source: JobSource, history: JobHistory, entries: list[Entry]) -> float:
        if source not in self._polls:
            source.begin_poll()
            self._polls[source] = source.entries(history.position, time.time())
        try:
            for entry in self._polls[source]:
                if entry is None:
                    return _WAIT
                entries.append(entry)
                if len(entries) == BATCH:
                    source.last_success = time.time()
                    return 0
        except (OSError, InputError) as error:
            source.trouble.report(error)
        else:
            source.trouble.clear()
            source.last_success = time.time()
        del self._polls[source]
        return self.interval
