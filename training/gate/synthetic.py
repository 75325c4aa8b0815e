"""Made-up signals, for what the few recorded hosts lack: other intervals, leaks, idle and coarse series."""

import numpy as np

Random = np.random.Generator


def log_uniform(random: Random, low: float, high: float) -> float:
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def decayed(values: np.ndarray, samples: float) -> np.ndarray:
    """The exponential average, as the kernel takes it of the run queue."""
    kernel = np.exp(-np.arange(len(values)) / samples) * -np.expm1(-1 / samples)
    size = 2 * len(values)
    return np.fft.irfft(np.fft.rfft(values, size) * np.fft.rfft(kernel, size), size)[: len(values)]


def ramped(values: np.ndarray, samples: int) -> np.ndarray:
    return np.convolve(values, np.full(samples, 1 / samples))[: len(values)]


def autoregressive(random: Random, rows: int, _interval: float) -> np.ndarray:
    samples = log_uniform(random, 1, 3000)
    return decayed(random.standard_t(log_uniform(random, 2.5, 30), rows), samples) * np.sqrt(min(samples, 300))


def jobs(random: Random, rows: int, _interval: float) -> np.ndarray:
    usual = log_uniform(random, 1, 300)
    count = 1 + random.poisson(rows / (usual + 5) * log_uniform(random, 0.02, 1.5))
    starts = random.integers(0, rows, count)
    ends = starts + np.ceil(usual * random.lognormal(0, random.uniform(0.2, 1.5), count)).astype(int)
    sizes = 3 * random.lognormal(0, random.uniform(0, 1), count)
    return (np.bincount(starts, sizes, rows) - np.bincount(ends, sizes, rows)[:rows]).cumsum()


def cron(random: Random, rows: int, interval: float) -> np.ndarray:
    period = random.choice([60, 300, 600, 900, 1800, 3600, 3600, 14400, 86400, log_uniform(random, 100, 7200)])
    seconds = np.arange(rows) * interval + random.uniform(0, period)
    cycle = (seconds // period).astype(int)
    sizes = 3 * random.lognormal(0, random.uniform(0, 0.6), cycle[-1] + 1)
    delays = random.uniform(0, random.choice([0, 0, 3]) * interval, cycle[-1] + 1)
    since = seconds % period - delays[cycle]
    return sizes[cycle] * ((since >= 0) & (since < max(interval, period * log_uniform(random, 0.005, 0.4))))


def working_day(random: Random, rows: int, interval: float) -> np.ndarray:
    days = np.arange(rows) * interval / 86400 + random.uniform(0, 7)
    waves = sum(np.sin(2 * np.pi * (n * days + random.random())) * random.random() / n for n in range(1, 5))
    weekend = decayed(1.0 * (days % 7 >= 5), 7200 / interval) * random.choice([0, 0.7])
    return 3 * np.exp(waves) * (1 - weekend)


def shifts(random: Random, rows: int, _interval: float) -> np.ndarray:
    steps = np.zeros(rows)
    places = random.integers(0, rows, 1 + random.poisson(log_uniform(random, 0.3, 10)))
    steps[places] = random.normal(0, log_uniform(random, 5, 50), len(places))
    return ramped(steps.cumsum(), random.choice([1, 1, 2, 2, 3, 8]))


def leaks(random: Random, rows: int, interval: float) -> np.ndarray:
    """Calm periods and steady climbs, most of which end in a restart."""
    usual = max(log_uniform(random, 3 * 3600, 24 * 3600) / interval, 30)
    parts, level = [], 0.0
    while sum(map(len, parts)) < rows:
        length = 2 + int(usual * random.lognormal(0, 0.6))
        parts.append(level + np.linspace(0, random.choice([0, 1]) * log_uniform(random, 10, 100), length))
        level = parts[-1][-1] * (random.random() < 0.4)
    return np.concatenate(parts)[:rows]


def incidents(random: Random, rows: int, _interval: float) -> np.ndarray:
    """A few events far beyond the usual, which build up, last a while, and end at once or slowly."""
    values = np.zeros(rows)
    for start in random.integers(0, rows, 1 + random.poisson(1.5)):
        event = np.zeros(rows)
        event[start : start + int(log_uniform(random, 1, 400))] = log_uniform(random, 10, 300)
        event *= np.exp(decayed(random.normal(size=rows), 3) * random.choice([0, 0.2, 0.8]))
        if random.random() < 0.3:
            event = np.maximum(event, event.max() * np.exp(-abs(np.arange(rows) - start) / log_uniform(random, 3, 300)))
        values[start:] += ramped(event[start:], int(log_uniform(random, 1, 10)))
    return values


def sawtooth(random: Random, rows: int, _interval: float) -> np.ndarray:
    """A heap or a cache, which fills at an uneven pace and is emptied when full."""
    pace = np.exp(decayed(random.normal(size=rows), 30) * log_uniform(random, 0.1, 5)) / log_uniform(random, 5, 300)
    return 5 * ((pace * random.gamma(evenness := log_uniform(random, 0.2, 30), 1 / evenness, rows)).cumsum() % 1)


def aliasing(random: Random, rows: int, _interval: float) -> np.ndarray:
    """A short pattern, as when a timer and the sampling fall in and out of step."""
    pattern = random.exponential(size=random.integers(2, 13))
    places = np.arange(rows) * (1 + random.choice([0, 0.002, 0.02]))
    return pattern[places.astype(int) % len(pattern)]


def signal(random: Random, rows: int, interval: float) -> np.ndarray:
    chances = {autoregressive: 0.6, jobs: 0.6, cron: 0.35, working_day: 0.35, shifts: 0.3, leaks: 0.15}
    chances |= {incidents: 0.2, sawtooth: 0.15, aliasing: 0.12}
    values = np.zeros(rows)
    for part, chance in chances.items():
        if random.random() < chance:
            values += part(random, rows, interval) * log_uniform(random, 0.2, 3)
    if random.random() < 0.4:  # like CPU time, averaged over the interval, so that a step shows in two samples
        values[1:] -= np.diff(values) * random.random(rows - 1)
    noise = random.normal(size=rows) if random.random() < 0.5 else random.lognormal(0, 0.8, rows)
    values += noise * log_uniform(random, 0.03, 1.5) * (1 + np.abs(values) * random.choice([0, 0, 0.2]))
    if random.random() < 0.3:
        values = decayed(values - values[0], 60 / interval)
    if random.random() < 0.12:
        values = np.minimum(values, np.quantile(values, random.uniform(0.3, 0.95)))
    if random.random() < 0.2 and values.std():
        values = np.round(values / (values.std() * log_uniform(random, 0.05, 1)))
    return values * random.choice([-1, 1])
