"""Moving jobs from their sources into the history, a batch at a time."""

import time
from collections.abc import Generator, Sequence

from loadvane.common.errors import InputError
from loadvane.jobs.follow.source import Entry, SavedPosition, Source
from loadvane.jobs.history.jobs import History

BATCH = 128  # 600 would be a sixth faster, for 20 MiB more at the peak
_WAIT = 0.05  # seconds, for a source that has no answer yet


class Intake:
    def __init__(self, sources: Sequence[Source], interval: float) -> None:
        self.sources, self.interval = sources, interval
        self._polls: dict[Source, Generator[Entry | None]] = {}
        self._due = dict.fromkeys(sources, 0.0)

    def check(self, saved: SavedPosition) -> None:
        """Raises InputError for a source that can never be followed, alone or beside the others."""
        claims: dict[str, bytes] = {}
        for source in self.sources:
            source.check(lambda key: claims.get(key) or saved(key))
            claims.update(source.claims)

    def advance(self, history: History) -> float:
        """Take one batch from each source that is due. Returns the seconds until there is more to take."""
        for source in self.sources:
            if self._due[source] <= time.monotonic():
                self._due[source] = self._store_batch(source, history) + time.monotonic()
        return max(min(self._due.values()) - time.monotonic(), 0)

    @property
    def busy(self) -> bool:
        return bool(self._polls)

    def abandon(self) -> None:
        """Forget what was read but not committed."""
        for source, poll in self._polls.items():
            poll.close()
            source.positions()
        self._polls.clear()

    def _store_batch(self, source: Source, history: History) -> float:
        entries: list[Entry] = []
        skipped_before, pause = source.skipped, self._take(source, history, entries)
        if (positions := source.positions()) or entries:
            try:
                with history.transaction():
                    new = history.add(entries, time.time())
                    history.save_positions(positions | source.claims)
            except Exception:
                source.skipped = skipped_before  # they will be read, and counted, again
                raise
            source.jobs, source.duplicates = source.jobs + new, source.duplicates + len(entries) - new
            source.last_job = time.time() if new else source.last_job
        return pause

    def _take(self, source: Source, history: History, entries: list[Entry]) -> float:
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
