"""Made-up series, and made-up events to lay over real ones. Sizes and times are drawn afresh for each series."""

import numpy as np
from scipy.signal import lfilter

from loadvane.common.units import DAY, HOUR, WEEK

SCHEDULES = (60, 300, 600, 900, 1200, 1800, HOUR, HOUR, HOUR, 2 * HOUR, 3 * HOUR, 4 * HOUR, 6 * HOUR, 12 * HOUR)
SCHEDULES += (DAY, DAY, DAY, DAY, WEEK, WEEK, 30 * DAY)


class Maker:
    """Makes arrays of `count` samples, `step` seconds apart."""

    def __init__(self, random: np.random.Generator, count: int, step: int) -> None:
        self.random, self.count, self.step = random, count, step
        self.index = np.arange(count)
        self.seconds = (self.index + random.integers(max(WEEK // step, 1))) * step

    def chance(self, share: float) -> bool:
        return self.random.random() < share

    def between(self, low: float, high: float) -> float:
        """Even on a log scale."""
        return low * (high / low) ** self.random.random()

    def sign(self, up: float = 0.5) -> int:
        return 1 if self.chance(up) else -1

    def white(self) -> np.ndarray:
        return self.random.standard_normal(self.count, np.float32)

    def wander(self, memory: float) -> np.ndarray:
        """AR(1) with unit variance, which forgets in `memory` steps."""
        keep, shocks = np.exp(-1 / memory), self.white()
        if self.chance(0.4):
            shocks *= np.exp(0.7 * self.white() - 0.49)
        return lfilter([np.sqrt(1 - keep**2)], [1, -keep], shocks, zi=[self.random.normal()])[0]

    def slow(self, steps: float) -> np.ndarray:
        """A curve of unit size that turns about every `steps`."""
        points = self.random.normal(size=int(self.count / max(steps, 1)) + 3)
        return np.interp(self.index / max(steps, 1) + self.random.random(), np.arange(len(points)), points)

    def moments(self, apart: float) -> np.ndarray:
        return np.sort(self.random.integers(self.count, size=self.random.poisson(self.count / max(apart, 2))))

    def pulses(self, starts: np.ndarray, lengths: np.ndarray | float, heights: np.ndarray) -> np.ndarray:
        ends = starts + np.maximum(np.rint(lengths), 1)
        edges = np.clip(np.concatenate([starts, ends]), 0, self.count).astype(int)
        return np.bincount(edges, np.concatenate([heights, -heights]), self.count + 1)[:-1].cumsum(dtype=float).round(9)

    def regimes(self, apart: float) -> np.ndarray:
        starts = self.moments(apart)
        levels = self.random.normal(size=len(starts) + 1)
        if self.chance(0.4):
            levels = levels.cumsum()
        return np.repeat(levels, np.diff(starts, prepend=0, append=self.count))

    def period(self) -> float:
        """In steps: a usual schedule, or any length."""
        usual = [seconds / self.step for seconds in SCHEDULES if 2 <= seconds / self.step < self.count]
        if usual and self.chance(0.7):
            return usual[self.random.integers(len(usual))]
        return self.between(2.5, max(min(self.count / 4, self.random.choice([40, 600, 5000])), 4))

    def office(self) -> np.ndarray:
        """From 0 to 1: a daily shape, often with other weekends and some holidays."""
        random, per_day = self.random, max(DAY // self.step, 24)
        hours = np.arange(per_day) / per_day
        if self.chance(0.35):
            shape = 1 / (1 + np.exp((np.abs(hours - 0.5) - random.uniform(0.13, 0.33)) * self.between(15, 200)))
            shape *= 1 + 0.15 * np.sin(2 * np.pi * (random.integers(2, 6) * hours + random.random()))
        else:
            waves = np.arange(1, 9)[:, None]
            sizes = np.abs(random.normal(1, 0.6, (8, 1))) / waves ** random.uniform(0.8, 2.5)
            shape = (sizes * np.cos(2 * np.pi * (waves * hours + random.random((8, 1))))).sum(axis=0)
            shape = np.roll(shape, -shape.argmin())
        shape = ((shape - shape.min()) / np.ptp(shape)) ** self.between(0.7, 2)
        days, within = np.divmod(self.seconds, DAY)
        week = np.exp(random.normal(0, self.between(0.01, 0.2), 7))
        if self.chance(0.6):
            week[5:] *= random.choice([random.uniform(0, 0.4), random.uniform(0.3, 0.95), random.uniform(0.7, 1.5)])
        moods = lfilter([1], [1, -random.uniform(0, 0.8)], random.normal(0, self.between(0.01, 0.22), days[-1] + 1))
        sizes = np.resize(week, days[-1] + 1) * np.exp(moods)
        sizes[random.random(len(sizes)) < 0.012] *= week[6] / week[0]
        return sizes[days] * (shape[within * per_day // DAY] if self.step < DAY else 0.5)

    def scheduled(self) -> np.ndarray:
        """A job that runs on a schedule, with some jitter and some missed runs."""
        random, period = self.random, self.period()
        starts = np.arange(-random.random() * period, self.count, period)
        if self.chance(0.2):  # a job that sleeps between runs drifts
            starts += random.normal(0, period * self.between(0.002, 0.05), len(starts)).cumsum()
        elif self.chance(0.3):
            starts += random.normal(0, self.between(0.2, 1 + period / 30), len(starts))
        heights = np.exp(random.normal(0, self.between(0.02, 0.7), len(starts)))
        heights *= random.random(len(starts)) > random.choice([0, 0, 0.03, 0.25])
        lengths = self.between(0.7, max(period / 3, 1)) * np.exp(random.normal(0, self.between(0.01, 0.4), len(starts)))
        late = starts % 1 * self.chance(0.5)  # a mean over the step splits a run between two samples
        runs = self.pulses(np.floor(starts), lengths, heights * (1 - late))
        return self._decayed(runs + self.pulses(np.floor(starts) + 1, lengths, heights * late), period / 6)

    def bursts(self, apart: float) -> np.ndarray:
        random, starts = self.random, self.moments(apart)
        if self.chance(0.4):  # bursts bring more bursts
            starts = (starts[:, None] + random.exponential(apart / 8, (len(starts), 3)).astype(int)).ravel()
        lengths = self.between(0.5, max(min(apart / 8, 60), 1)) * np.exp(random.normal(0, random.random(), len(starts)))
        heights = np.exp(random.normal(0, self.between(0.05, 1.3), len(starts)))
        return self._decayed(self.pulses(starts, lengths, heights), min(apart / 8, 40))

    def incidents(self) -> np.ndarray:
        """Rare humps that build up and pass, a few of them huge."""
        values = np.zeros(self.count)
        for peak in self.moments(max(self.between(60, 1500), self.count / 30)):
            rise, fall = self.between(0.4, 6), self.between(0.4, 10)
            near = self.index[max(peak - 40, 0) : peak + 60]
            shape = np.exp(-(np.abs((near - peak) / np.where(near < peak, rise, fall)) ** 1.5))
            values[near] += self.random.lognormal(1.2, 1.3) * shape
        return values

    def _decayed(self, values: np.ndarray, longest: float) -> np.ndarray:
        if self.chance(0.7):
            return values
        keep = np.exp(-1 / self.between(0.5, max(longest, 1)))
        return lfilter([np.sqrt(1 - keep)], [1, -keep], values + 1e-12)

    def cleaned(self, written: np.ndarray) -> np.ndarray:
        """What stays of a rising total: cleared on a schedule, at a threshold, or at random."""
        period = max(self.period(), self.between(6, 300)) if self.chance(0.3) else self.period()
        if self.chance(0.4):
            size = max(written[-1] - written[0], 1e-9) * period / self.count
            return (written + self.random.random() * size) % size
        starts = np.arange(self.random.random() * period, self.count, period).astype(int)
        if self.chance(0.25):
            starts = self.moments(period)
        cleared = np.zeros(self.count, int)
        cleared[starts] = np.maximum(starts - self.random.choice([0, 0, 0, 1, 3, 7]) * period, 0)
        return written - written[np.maximum.accumulate(cleared)]

    def noise(self) -> np.ndarray:
        noise = self.white() if self.chance(0.5) else self.wander(self.between(0.3, 6))
        if self.chance(0.4):
            skew = self.between(0.2, 1.2)
            noise = np.expm1(skew * noise.clip(-5, 5)) / skew
        if self.chance(0.25):
            noise = noise * np.exp(0.5 * self.slow(self.between(10, 1000)))
        return noise

    def service(self) -> np.ndarray:
        """Traffic, load or latency."""
        days = DAY / self.step
        values = np.ones(self.count)
        if self.chance(0.75):
            values += self.between(0.1, 30) * self.office()
        if self.chance(0.12):
            values *= 1 + self.between(0.05, 0.9) * np.sin(2 * np.pi * self.index / self.period())
        drift = self.between(0.003, 0.2) * self.wander(self.between(2, 20 + days))
        drift += self.between(0.003, 0.2) * self.wander(self.between(1, 60) * max(days, 3))
        if self.chance(0.3):
            drift += self.between(0.03, 0.6) * self.regimes(self.between(0.5, 40) * max(days, 8))
        if self.chance(0.25):
            drift += self.sign(0.7) * self.between(0.05, 1.2) * self.index / self.count
        if self.step >= HOUR and self.chance(0.3):
            drift += self.between(0.02, 0.3) * np.sin(2 * np.pi * (self.index / days / 365 + self.random.random()))
        values *= np.exp(drift.clip(-5, 5))
        size = values.std() + 0.03 * values.mean()
        values += self.between(0.02, 1.5) * size * self.noise() * (values / values.mean()) ** self.random.random()
        for _ in range(self.random.choice([0, 0, 0, 1, 1, 2])):
            values += self.between(0.3, 10) * size * self.scheduled()
        if self.chance(0.55):
            values += self.sign(0.85) * self.between(0.5, 15) * size * self.bursts(self.between(20, 3000))
        if self.chance(0.5 if self.step >= HOUR else 0.2):
            values += self.incidents() * size
        if self.chance(0.15):
            return self.random.poisson(values.clip(0, 100 * size) * self.between(0.05, 30) / size).astype(float)
        return np.maximum(values, 0)

    def idle(self) -> np.ndarray:
        """Flat but for bursts and scheduled jobs."""
        values = self.bursts(self.between(6, 2000)) * (self.office() if self.chance(0.3) else 1)
        if self.chance(0.5):
            values += self.between(0.05, 3) * self.scheduled()
        if self.chance(0.7):
            values += self.between(0.001, 0.2) * np.abs(self.noise())
        return values

    def memory(self) -> np.ndarray:
        """Steady levels with steps, slow drift, and often a sawtooth."""
        values = self.regimes(self.between(30, 20000)) + self.between(0.001, 0.3) * self.wander(self.between(20, 5000))
        if self.chance(0.45):
            tooth = self.cleaned(np.cumsum(1 + self.between(0.01, 2) * np.abs(self.noise())))
            values += self.between(0.2, 10) * tooth / (tooth.max() + 1e-9)
        if self.chance(0.3):
            values += self.between(0.02, 2) * self.office()
        if self.chance(0.4):
            values += self.between(0.05, 2) * self.bursts(self.between(30, 3000))
        return values + self.chance(0.85) * self.between(0.0005, 0.2) * self.noise()

    def writes(self) -> np.ndarray:
        """A rising total, of about 1 a day."""
        days, rate = DAY / self.step, np.ones(self.count)
        if self.chance(0.5):
            rate = self.between(0.005, 1) + self.office()
        if self.chance(0.5):
            rate *= np.exp(self.between(0.03, 0.5) * self.slow(self.between(0.2, 30) * max(days, 4)))
        if self.chance(0.25):
            rate *= np.exp(self.between(0.2, 1) * self.regimes(self.between(5, 60) * max(days, 4)).clip(-3, 3))
        if self.chance(0.7):
            rate *= np.exp(self.between(0.03, 1.2) * self.white())
        if self.chance(0.15):
            rate = rate * self.between(0.01, 1) + 10 * self.scheduled()
        return rate.cumsum() / (rate.mean() * days)

    def disk(self) -> np.ndarray:
        """Space in use."""
        days = DAY / self.step
        values = self.writes() * (self.between(0.05, 3) if self.chance(0.75) else 0)
        if self.chance(0.45) or not values.any():
            values += self.between(0.3, 20) * self.cleaned(self.writes())
        if self.chance(0.3):
            values += self.between(0.3, 15) * self.scheduled()
        if self.chance(0.4):  # copies, which take a while and may be deleted later
            starts = self.moments(self.between(2, 40) * max(days, 2))
            sizes = self.between(0.5, 15) * self.random.lognormal(0, 0.7, len(starts))
            kept = np.where(self.random.random(len(starts)) < 0.5, self.count, self.between(0.05, 4) * days)
            total, took = self.pulses(starts, kept, sizes).cumsum(), int(self.between(0.05, 4) * days / 24) + 1
            values += (total - total[np.maximum(self.index - took, 0)]) / took
        if self.chance(0.2):  # someone made room, once
            values -= self.between(2, 60) * (self.index >= self.random.integers(self.count))
        return values + self.chance(0.6) * self.between(0.0005, 0.3) * self.noise()

    def series(self) -> np.ndarray:
        coarse = self.step >= HOUR
        shares = (0.74, 0.07, 0.06, 0.13) if coarse else (0.5, 0.1, 0.17, 0.23)
        kind = self.random.choice(4, p=shares)
        values = (self.service, self.idle, self.memory, self.disk)[kind]()
        if kind < 3 and self.chance(0.08):
            values = np.minimum(values, np.quantile(values[::7], self.random.uniform(0.6, 0.99)))
        if self.chance(0.15):
            unit = self.between(0.01, 1 if kind < 2 else 0.05) * values.std() + 1e-12
            values = np.rint(values / unit) * unit
        return -values if self.chance(0.5 if kind >= 2 else 0.12) else values

    def with_event(self, values: np.ndarray, now: int) -> np.ndarray:
        """A leak, a step, a resize or growth, which begins before sample `now`."""
        size, kind = values[:now].std() + 1e-9, self.random.random()
        if kind < 0.5:
            age = (self.between(600, 3 * DAY) if self.chance(0.5) else self.between(1200, 3 * HOUR)) / self.step
            age = min(max(age, self.between(3, 12)), now)
            lasts = age * (1 + self.random.lognormal(2.6, 1.5))
            since = (self.index - (now - age)).clip(0, lasts)
            leak = (since / age) ** (1 if self.chance(0.7) else self.between(0.7, 1.5))
            if self.chance(0.3):  # in uneven pieces
                evenness = self.between(0.3, 10)
                leak = np.cumsum(np.diff(leak, prepend=0) * self.random.gamma(evenness, 1 / evenness, self.count))
            if self.chance(0.6):  # a restart ends it
                leak[since >= lasts] = 0
            return values + self.sign() * self.between(2, 200) * size * leak
        if kind < 0.75:
            age = self.between(2, max(now, 3))
            ends = now + age * self.random.lognormal(0.5, 1.3) if self.chance(0.35) else np.inf
            after = (self.index >= now - age) & (self.index < ends)
            middle = np.median(values[:now])
            changed = (values - middle) * (self.between(0.05, 3) if self.chance(0.5) else 1) + middle
            return np.where(after, changed + self.sign() * self.between(1, 50) * size, values)
        return values + self.sign(0.6) * self.between(1, 40) * size * self.index / now

    def with_outlier(self, values: np.ndarray, now: int) -> np.ndarray:
        """One short incident in the history, which does not come again."""
        start, length = self.random.integers(now, size=1), self.between(1, 12)
        size = self.sign(0.8) * self.between(3, 100) * values[:now].std()
        return values + self.pulses(start, length, np.array([size])) * (self.index < now - 1)

    def with_gaps(self, history: np.ndarray) -> np.ndarray:
        history, count = history.copy(), len(history)
        if self.chance(0.3):
            history[self.random.random(count) < self.between(0.01, 0.8)] = np.nan
        for start in self.random.integers(count, size=self.random.integers(4)):
            history[start : start + int(self.between(1, 1 + count / 3))] = np.nan
        if self.chance(0.25):
            history[-int(self.between(1, 1 + count / 8)) :] = np.nan
        return history


def draw_made_up(random: np.random.Generator, step: int, longest: int, ahead: int) -> np.ndarray:
    known = longest if random.random() < 0.35 else int(longest * random.uniform(0.1, 1)) + 1
    return Maker(random, min(known, longest) + ahead, step).series()
