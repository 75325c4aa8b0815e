"""Series a second on one core, a day ahead from four weeks at 5 minutes. Run it with OMP_NUM_THREADS=1."""

import statistics
import time
import tracemalloc

import numpy as np

from loadvane.forecast.paths import Limit, forecast_paths, forecast_with_peaks

QUANTILES = (0.1, 0.5, 0.9)


def main() -> None:
    random, steps = np.random.default_rng(0), np.arange(28 * 288)
    history = 10 + np.sin(steps * 2 * np.pi / 288) + random.normal(size=(500, len(steps))) * random.random((500, 1))
    calls = {
        "paths": lambda rows: forecast_paths(rows, 300, 288, QUANTILES),
        "paths, peaks and a limit": lambda rows: forecast_with_peaks(rows, 300, 288, QUANTILES, Limit(12, above=True)),
    }
    for name, call in calls.items():
        seconds = []
        for _ in range(5):
            started = time.process_time()
            call(history)
            seconds.append(time.process_time() - started)
        peaks = []
        for count in (1, len(history)):
            tracemalloc.start()
            call(history[:count])
            peaks.append(tracemalloc.get_traced_memory()[1] / 2**20)
            tracemalloc.stop()
        rate = len(history) / statistics.median(seconds)
        print(f"{name}: {rate:.0f} series a second; {peaks[0]:.1f} MiB for one, {peaks[1]:.0f} MiB for {len(history)}")


if __name__ == "__main__":
    main()
