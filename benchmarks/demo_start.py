"""How soon each part of `loadvane demo` is served, with its default settings and a Prometheus."""

import time

import psutil

from harness.demo import starting_demo
from harness.processes import eventually

PARTS = {
    "The overview": "/",
    "The first host, and its leak": "/hosts/cache-1/",
    "Job advice": "/jobs/",
    "All eight hosts": "/hosts/spare-1/",
    "Prometheus and the forecaster": "/forecaster/",
}


def main() -> None:
    print("| Served | Seconds from the start | CPU seconds |\n|---|---|---|")
    started = time.monotonic()
    with starting_demo() as demo:
        for title, path in PARTS.items():
            eventually(lambda path=path: demo.get(path).ok, seconds=600)
            cpu = sum(psutil.Process(demo.process.pid).cpu_times()[:4])  # with the children that have ended
            print(f"| {title} | {time.monotonic() - started:.1f} | {cpu:.1f} |")


if __name__ == "__main__":
    main()
