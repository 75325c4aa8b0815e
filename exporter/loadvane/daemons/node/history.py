"""The samples themselves: the page draws them, and a new engine learns from them."""

import numpy as np

from loadvane.common.arrays import Floats, Ints

CAPACITY = 14 * 5760  # two weeks at the default interval


class History:
    def __init__(self, signals: int) -> None:
        self._times = np.zeros(CAPACITY)
        self._values = np.zeros((CAPACITY, signals), np.float32)  # seven digits are plenty to learn from
        self.count = 0  # ever added

    def extend(self, times: Floats, values: Floats) -> None:
        times, values = times[-CAPACITY:], values[-CAPACITY:]
        places = np.arange(self.count, self.count + len(times)) % CAPACITY
        self._times[places], self._values[places] = times, values
        self.count += len(times)

    @property
    def oldest(self) -> int:
        """The number of the first row that is still kept."""
        return max(self.count - CAPACITY, 0)

    @property
    def seconds(self) -> float:
        """From the oldest sample to the newest."""
        return float(np.ptp(self._times[: self.count])) if self.count else 0

    def rows(self, start: int = 0, stop: int | None = None) -> tuple[Floats, Floats]:
        """Times and values by their number, as far as they are still kept."""
        end = self.count if stop is None else min(stop, self.count)
        places = np.arange(max(start, self.oldest), end) % CAPACITY
        return self._times[places], self._values[places]

    def preceded_by(self, times: Floats, values: Floats) -> "History":
        own_times, own_values = self.rows()
        earlier = times < own_times.min(initial=np.inf)
        joined = History(self._values.shape[1])
        joined.extend(times[earlier], values[earlier])
        joined.extend(own_times, own_values)
        return joined


def on_grid(times: Floats, values: Floats, interval: float, last_slot: int) -> tuple[Ints, Floats]:
    """One sample per slot, for an interval that may not be the one that they were taken at."""
    slots = np.ceil(times / interval - 1e-3).astype(np.int64)
    first_in_slot = np.diff(slots, prepend=last_slot) != 0
    return slots[first_in_slot], values[first_in_slot].astype(float)
