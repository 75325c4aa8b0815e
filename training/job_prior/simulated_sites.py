"""Made-up job logs, for what the public ones lack: names, arguments, input sizes, kills and very short tasks."""

from dataclasses import dataclass
from string import ascii_lowercase

import numpy as np

from loadvane.jobs.record import Job

GENERIC_NAMES = "bash", "wrap", "interactive", "job.sh"
DAY = 86_400
# The odds of each of Site's flags, then its usual times and largest bursts.
ANY_SITE = (0.7, 0.6, 0.6, 0.5, 0.55, 0.4, 0.6, 0.2), (3, 30, 300, 3000), (8, 8, 40)
PIPELINE = (1, 0, 0.9, 0.8, 0.9, 0.2, 0.8, 0.8), (3, 10, 30, 300), (20, 60)
KINDS = ANY_SITE, PIPELINE


@dataclass(frozen=True)
class Site:
    """What this site's jobs are like, and what its log records."""

    usual_time: float
    largest_burst: int
    times: bool
    users: bool
    cpus: bool
    requests: bool
    arguments: bool
    inputs: bool
    whole_seconds: bool
    stock_requests: bool  # far above what most jobs need


class Application:
    """Each amount is an array of run time, memory and the busy share of its CPUs, as logarithms."""

    def __init__(self, site: Site, rng: np.random.Generator) -> None:
        self.site, self.rng = site, rng
        generic = rng.random() < 0.15
        self.name = rng.choice(GENERIC_NAMES) if generic else "".join(rng.choice(list(ascii_lowercase), 8))
        self.numbered = not generic and rng.random() < 0.25
        self.users = rng.choice(12, 1 if generic else rng.choice([1, 1, 2, 4]))
        self.level = rng.normal([np.log(site.usual_time), np.log(2**29), -0.5], [1.6, 1.6, 0.6])
        self.noise = np.exp(rng.uniform(np.log(0.004), np.log([0.7, 0.4, 0.3])) * rng.uniform(0.6, 1.1))
        self.noise *= rng.random() > 0.05
        self.by_input = rng.choice([0, 1], 3, p=[0.4, 0.6]) * rng.choice([1, rng.uniform(0.3, 1.4)]) * [1, 0.8, 0]
        self.input_level, self.input_spread = (
            rng.normal(19, 2),
            rng.choice([0, 0.1, 0.5, 1.2] if site.inputs else [0, 0, 0.1, 0.5]),
        )
        self.by_mode = rng.normal(size=(rng.choice([1, 1, 2, 3, 6]), 3)) * rng.choice([0, 0.3, 1.5]) * [1, 0.7, 0.2]
        self.by_option = rng.normal(size=(rng.choice([1, 2, 3]), 3)) * rng.choice([0, 0, 0.2, 1.8]) * [1, 0.7, 0.2]
        # Samples that come round again, each with needs of its own.
        self.by_sample = (
            rng.normal(size=(rng.choice([4, 12, 40, 1000]), 3)) * rng.choice([0, 0.1, 0.3, 1]) * [1, 0.7, 0.1]
        )
        self.options = " ".join(self.name + letter for letter in ascii_lowercase[: rng.choice([0, 2, 8])])
        self.by_user = rng.normal(size=(12, 3)) * rng.choice([0, 0.2, 1]) * [1, 0.7, 0.2]
        self.cpus = rng.choice([1, 1, 2, 4, 8, 16], rng.choice([1, 1, 1, 3]))
        self.speedup = rng.choice([0, 0.6, 1])
        self.drift = rng.choice([0, 0, 0, 0.02])
        self.padding = rng.uniform(0.7, [9, 8] if site.stock_requests else [3.5, 3.5])
        self.tailored = rng.random() < 0.2
        self.start_up = rng.choice([0, 0.3, 3])  # seconds in which it keeps no CPU busy
        self.serial = 0

    def run(self, submit: float) -> Job:
        site, rng = self.site, self.rng
        self.serial += 1
        self.level += rng.normal(size=3) * [1, 0.6, 0.1] * (0.7 if rng.random() < 0.01 else self.drift)
        mode, user, cpus = rng.integers(len(self.by_mode)), rng.choice(self.users), int(rng.choice(self.cpus))
        size = rng.normal() * self.input_spread
        sample = rng.integers(len(self.by_sample))
        option = rng.integers(len(self.by_option)) if site.arguments else 0
        expected = self.level + self.by_mode[mode] + self.by_user[user] + self.by_sample[sample] + self.by_input * size
        expected += self.by_option[option]
        expected[0] -= self.speedup * np.log(cpus / self.cpus[0])
        run_time, memory, busy = np.exp(expected + rng.standard_t(5, 3) * self.noise)
        asked = expected if self.tailored else self.level + self.by_mode.max(axis=0) + self.by_option.max(axis=0)
        asked = asked[:2] + self.padding
        time_limit, memory_limit = 2 ** np.ceil(np.log2(np.exp(asked) / [60, 2**20]).clip(0)) * [60, 2**20]
        job = Job(application=f"{self.name}_{self.serial}" if self.numbered else str(self.name))
        if site.requests:
            job.requested_time, job.requested_memory = time_limit, memory_limit
            if memory > memory_limit:
                job.status, memory, run_time = "out_of_memory", memory_limit * rng.uniform(0.7, 1), run_time / 4
            if run_time > time_limit:
                job.status, run_time = "timeout", time_limit
        if rng.random() < 0.04:
            job.status, run_time = "failed", run_time * rng.random() ** 3
        if site.stock_requests and run_time < rng.exponential(0.7):
            memory *= rng.uniform(0.02, 0.5)  # it ended before its peak was sampled
        busy *= run_time / (run_time + self.start_up)
        if site.whole_seconds:
            run_time = np.floor(run_time + rng.random())
        job.run_time, job.memory, job.cpu_time = run_time, memory, min(busy, 1) * cpus * run_time
        if site.times:
            job.submit_time, job.end_time = submit, submit + rng.exponential(site.usual_time / 4) + run_time
        job.user = f"user {user}" if site.users else None
        job.cpus = cpus if site.cpus else None
        job.input_size = np.exp(self.input_level + size) if site.inputs else None
        if site.arguments:
            job.arguments = (
                self.options,
                f"{self.name}{mode}",
                f"option{option}",
                f"sample{sample}" if self.by_sample.any() or size else "",
            )
        return job


def simulated_site(seed: int, jobs: int) -> list[Job]:
    rng = np.random.default_rng(seed)
    odds, usual_times, bursts = KINDS[seed % len(KINDS)]
    flags = rng.random(len(odds)) < odds
    site = Site(rng.choice(usual_times), rng.choice(bursts), *flags)
    applications = [Application(site, rng) for _ in range(rng.choice([1, 4, 15, 40, 80]))]
    popularity = rng.dirichlet(np.full(len(applications), 0.8))
    log: list[Job] = []
    now = 1.7e9 + rng.uniform(0, DAY)
    while len(log) < jobs:
        now += rng.exponential(site.usual_time * 3)
        application = applications[rng.choice(len(applications), p=popularity)]
        burst = rng.choice([1, 1, 1, 3, site.largest_burst])
        log += [application.run(now + second) for second in np.linspace(0, min(burst - 1, 7), burst)]
    return log
