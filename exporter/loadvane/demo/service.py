"""The demo as a daemon: one server for every member's pages, and a Prometheus if there is one."""

import time
from collections.abc import Callable, Iterator, Mapping
from itertools import chain
from pathlib import Path

from loadvane.daemons.forecaster.api import FORECASTER_ANSWER
from loadvane.daemons.node.api import NODE_ANSWER
from loadvane.daemons.sidecar.sidecar import JOBS_ANSWER
from loadvane.daemons.web.replies import Query, Reply, Route, html_reply, json_reply
from loadvane.demo.capacity import SimulatedCapacity
from loadvane.demo.fleet import SimulatedFleet, SimulatedSidecar
from loadvane.demo.prometheus import DemoPrometheus, recorded
from loadvane.demo.reports import DemoReports
from loadvane.demo.workloads import INTERVAL
from loadvane.pages import render_page, with_way_back

Links = dict[str, str]  # by title


class Demo:
    def __init__(
        self,
        fleet: SimulatedFleet,
        folder: Path,
        address: str,
        prometheus: DemoPrometheus | None,
        announce: Callable[[Links], None],
    ) -> None:
        """`announce` is told of the links once they all work."""
        self._fleet, self._address, self._prometheus, self._announce = fleet, address, prometheus, announce
        self._open = False
        self._capacity, self._reports = SimulatedCapacity(fleet.now, folder), DemoReports(fleet, folder / "reports")
        scripts = [NODE_ANSWER, FORECASTER_ANSWER, JOBS_ANSWER, Path(__file__).with_name("index.js")]
        index = html_reply(render_page("A simulated fleet", scripts))
        self._routes: dict[str, Route] = {"/": lambda _: index, "/api/v1/demo": self._contents}

    def routes(self) -> Mapping[str, Route]:
        """They grow during `start`."""
        return self._routes

    def start(self, done: Callable[[float], None]) -> None:
        """Simulates the past. `done` is told of each member of the fleet that is ready."""
        history = self._history(done)
        if not (prometheus := self._prometheus):
            list(history)
            return
        prometheus.backfill(chain(history, self._capacity.samples()))
        rules = recorded(prometheus.url, self._fleet.since, self._fleet.now, INTERVAL)
        prometheus.backfill_queried(chain(rules, self._capacity.published(prometheus.url)))
        targets = self._fleet.targets() + self._capacity.targets()
        paths_url = f"http://{self._address}{self._capacity.path}api/v1/read"
        prometheus.start(self._address, targets, every="5s", paths_url=paths_url)
        self._serve(self._capacity.start(prometheus.url))

    def step(self) -> float:
        now = time.time()
        self._fleet.advance(now)
        self._capacity.step()
        if not self._open:
            self._open = True
            self._announce(self._links(f"http://{self._address}"))
        return max((now // INTERVAL + 1) * INTERVAL - time.time(), 0)

    def reload(self) -> None:
        """There are no settings, so SIGHUP means that the terminal has closed."""
        raise SystemExit

    def close(self) -> None:
        self._reports.close()
        self._capacity.close()
        self._fleet.close()

    def _history(self, done: Callable[[float], None]) -> Iterator[str]:
        def ready() -> None:
            self._fleet.advance(time.time())
            self._serve(self._fleet.routes())
            done(1)

        yield from self._fleet.build(ready)
        self._serve(self._reports.routes())

    def _serve(self, routes: Mapping[str, Route]) -> None:
        new = {path: route for path, route in routes.items() if path not in self._routes}
        pages = [path for path in new if path.endswith("/") or path in self._reports.by_path]
        self._routes |= new | {path: _leading_back(new[path], path) for path in pages}

    def _contents(self, _: Query) -> Reply:
        """What the index can show so far."""

        def served(path: str) -> str | None:
            return path[1:] if path in self._routes else None

        reports = [
            {"path": served(path), "question": one.question, "command": one.command, "lacks_extra": one.lacks_extra()}
            for path, one in self._reports.by_path.items()
        ]
        prometheus = self._prometheus and {"url": self._prometheus.url, "alerts": self._prometheus.alerts_url}
        return json_reply(
            {
                "started": self._open,
                "hosts": [{"name": name, "path": served(path)} for name, path in self._fleet.host_paths.items()],
                "jobs": served(SimulatedSidecar.path),
                "forecaster": served(self._capacity.path),
                "prometheus": prometheus,
                "reports": reports,
            }
        )

    def _links(self, base: str) -> Links:
        links = {
            "All of these": f"{base}/",
            "Fleet accuracy report": f"{base}/accuracy",
            "Job estimates": base + SimulatedSidecar.path,
        }
        links |= {name: base + path for name, path in self._fleet.host_paths.items()}
        if self._prometheus:
            links["Disks and a service"] = base + self._capacity.path
            links |= {"Prometheus": self._prometheus.url, "Alerts": self._prometheus.alerts_url}
        return links


def _leading_back(route: Route, path: str) -> Route:
    index = "../" * (path.count("/") - 1) or "./"
    return lambda query: html_reply(with_way_back(route(query).body.decode(), "The simulated fleet", index))
