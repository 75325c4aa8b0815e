"""The demo as a daemon: one server for every member's pages, and a Prometheus if there is one."""

import time
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from itertools import chain
from pathlib import Path

from loadvane.backtest.replay import Plan, replay
from loadvane.backtest.report import backtest_page
from loadvane.daemons.web.replies import Reply, Route, html_reply
from loadvane.demo.capacity import SimulatedCapacity
from loadvane.demo.fleet import SimulatedFleet
from loadvane.demo.prometheus import DemoPrometheus, recorded
from loadvane.demo.workloads import INTERVAL
from loadvane.pages import render_page

Links = dict[str, str]  # by title


class Demo:
    def __init__(
        self,
        fleet: SimulatedFleet,
        folder: Path,
        address: str,
        prometheus: DemoPrometheus | None,
        announce: Callable[[Links], None],
        done: Callable[[int], None],
    ) -> None:
        """`done` is told of each tick that the fleet catches up, and `announce` of the links once they work."""
        self._fleet, self._address, self._prometheus, self._announce = fleet, address, prometheus, announce
        self._open = False
        self._capacity = SimulatedCapacity(fleet.now, folder)
        self._routes = fleet.routes()
        if prometheus:
            prometheus.backfill(self._history(done))
            rules = recorded(prometheus.url, fleet.since, fleet.now, INTERVAL)
            prometheus.backfill_queried(chain(rules, self._capacity.published(prometheus.url)))
            targets = fleet.targets() + self._capacity.targets()
            prometheus.start(
                address, targets, every="5s", paths_url=f"http://{address}{self._capacity.path}api/v1/read"
            )
            self._routes = {**self._routes, **self._capacity.start(prometheus.url)}
        else:
            fleet.advance(fleet.now)

    def routes(self) -> Mapping[str, Route]:
        index = html_reply(render_page("A simulated fleet", Path(__file__).with_name("index.js"), self._links("")))
        return {"/": lambda _: index, "/accuracy": lambda _: self._report, **self._routes}

    def step(self) -> float:
        now = time.time()
        self._fleet.advance(now)
        self._capacity.step()
        if not self._open:
            self._open = True
            self._announce({"All of these": f"http://{self._address}/", **self._links(f"http://{self._address}")})
        return max((now // INTERVAL + 1) * INTERVAL - time.time(), 0)

    def reload(self) -> None:
        """There are no settings, so SIGHUP means that the terminal has closed."""
        raise SystemExit

    def close(self) -> None:
        self._capacity.close()
        self._fleet.close()

    def _history(self, done: Callable[[int], None]) -> Iterator[str]:
        yield from self._capacity.samples()
        yield from self._fleet.samples()
        for moment in self._fleet.catch_up():
            yield from self._fleet.scrapes(moment)
            done(1)

    def _links(self, base: str) -> Links:
        links = {"Fleet accuracy report": f"{base}/accuracy", "Job estimates": base + self._fleet.sidecar.path}
        for host in self._fleet.hosts:
            links[host.name] = base + host.path
        if self._prometheus:
            links["Disks and a service"] = base + self._capacity.path
            links |= {"Prometheus": self._prometheus.url, "Alerts": self._prometheus.alerts_url}
        return links

    @cached_property
    def _report(self) -> Reply:
        """Made when it is first asked for, since it replays every host again."""
        plan = Plan()
        results = [replay(host.trace(), plan) for host in self._fleet.hosts]
        return html_reply(backtest_page(results, plan.shown, "Accuracy across a simulated fleet"))
