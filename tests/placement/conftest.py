import contextlib

import pytest

from harness.fleet import Machine, daily, steady
from harness.processes import eventually
from harness.prometheus import Prometheus
from harness.web import serving as _serving
from loadvane.daemons.web.replies import metrics_reply


@pytest.fixture(scope="session")
def serving():
    return _serving


@pytest.fixture(scope="session")
def machines(tmp_path_factory):
    """Each has 8 cores and 16 GiB, unless it says otherwise."""
    kinds = {
        "calm": {"busy": steady(0.3)},
        "nightly": {"busy": daily(0.05, 0.9, start=2, hours=3)},  # the idlest now
        "hoarder": {"busy": steady(0.2), "used": daily(4, 14, start=2, hours=3)},
        "fast": {"busy": steady(0.8), "speed": 2},
        "tiny": {"busy": steady(0.1), "used": steady(1), "cpus": 2, "memory": 4, "interval": 120, "ticks": 35},
        "young": {"busy": steady(0.5), "days": 0, "ticks": 2},
    }
    machines = {name: Machine(tmp_path_factory.mktemp(name), **kind) for name, kind in kinds.items()}
    yield machines
    for machine in machines.values():
        machine.exporter.close()


@pytest.fixture(scope="session")
def addresses(machines):
    with contextlib.ExitStack() as stack:
        yield {name: stack.enter_context(_serving(machine.exporter.routes())) for name, machine in machines.items()}


@pytest.fixture(scope="session")
def prometheus(tmp_path_factory, machines, addresses):
    """It scrapes the machines, and under pool="odd" some exporters that are amiss."""
    calm = machines["calm"].scrape
    tick = next(line for line in calm.splitlines() if line.startswith("loadvane_last_tick"))
    odd = {
        "stalled": calm.replace(tick, f"{tick.split()[0]} {machines['calm'].now - 7200}"),
        "-oProxyCommand=x": calm,
        "plain": "".join(line for line in calm.splitlines(keepends=True) if "loadvane_window" not in line),
        "dead": calm,
    }
    jobs = "\n".join(
        f'loadvane_job_{kind}{{application="al\\"ign",resource="{resource}"}} {value}'
        for kind, resource, value in [
            ("upper", "run_time", 14400),
            ("upper", "memory", 6 << 30),
            ("estimate", "cpu", 3),
        ]
    )
    pages = {f"/{index}": metrics_reply(f"{text}\n".encode()) for index, text in enumerate([*odd.values(), jobs])}
    with _serving({path: lambda _, path=path: pages[path] for path in pages}) as address:
        targets = [{"targets": [addresses[name]], "labels": {"node": name, "pool": "main"}} for name in machines]
        targets += [
            {"targets": [address], "labels": {"instance": f"{name}:19876", "pool": "odd", "__metrics_path__": path}}
            for name, path in zip([*odd, "sidecar"], pages, strict=True)
        ]
        twice = {"job_name": "again", "static_configs": targets[:1]}
        config = {"scrape_configs": [{"job_name": "loadvane", "static_configs": targets}, twice]}
        with Prometheus(tmp_path_factory.mktemp("prometheus"), config=config) as server:
            eventually(lambda: len(server.query("up == 1")) == len(targets) + 1)
            pages["/3"] = metrics_reply(b"{")
            eventually(lambda: server.query("up == 0"))
            yield server
