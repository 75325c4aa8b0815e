"""Real exporters on made-up machines, each with days of history that end now."""

import time

import numpy as np

from loadvane.common.config import Duration
from loadvane.daemons.node.exporter import Exporter
from loadvane.daemons.node.settings import NodeSettings
from loadvane.daemons.node.ticker import Ticker
from loadvane.host.sampler import Sampler
from loadvane.host.signals import Sample

GIB, HOUR, DAY = 1 << 30, 3600, 86_400


def steady(level):
    return lambda ahead: np.full(np.shape(ahead), level, float)


def daily(usual, during, start, hours):
    """`during` for some hours of every day, next at `start` hours from now."""
    return lambda ahead: np.where((ahead - start * HOUR - 1) % DAY < hours * HOUR, during, usual)


class Machine(Sampler):
    """`busy` (a share) and `used` (GiB) are functions of the seconds from now. The last `ticks` samples are live."""

    def __init__(self, folder, busy, used=None, *, days=9, ticks=14, cpus=8, memory=16, speed=1, interval=300):
        super().__init__()
        self.busy, self.used, self.cpus, self.memory = busy, used or steady(4), cpus, memory
        self.settings = NodeSettings(interval=Duration(interval), speed=speed, compare=())
        self.origin = time.time() // interval * interval
        self.folder, self.now = folder, self.origin - ticks * interval
        self.start()
        if days:
            times = np.arange(self.now - days * DAY, self.now + 1, interval)
            self.exporter.forecaster.add_earlier(times, self.values(times))
        self.tick(ticks)

    def start(self):
        def ticker(interval):
            return Ticker(interval, wall=lambda: self.now, steady=lambda: self.now)

        self.exporter = Exporter(lambda: self.settings, self, self.folder, new_ticker=ticker)

    def values(self, times):
        noise = np.sin(np.square(times - self.origin) % 9973)
        busy = np.clip(self.busy(times - self.origin) + 0.02 * noise, 0, 1)
        free = (self.memory - self.used(times - self.origin) + 0.05 * noise) * GIB
        return np.column_stack([busy * self.cpus, free, 1 - busy])

    def read(self):
        load, free, idle = self.values(np.array([self.now]))[0].tolist()
        return Sample(load_avg=load, free_mem=free, cpu_idle=idle, cpus=self.cpus, total_mem=self.memory * GIB)

    def tick(self, count=1):
        for _ in range(count):
            self.now += self.settings.interval
            self.exporter.step()

    @property
    def scrape(self):
        return self.exporter.routes()["/metrics"]({}).body.decode()
