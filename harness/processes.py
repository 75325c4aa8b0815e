"""Real processes on loopback."""

import contextlib
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import requests
from prometheus_client.parser import text_string_to_metric_families

LOADVANE = [sys.executable, "-m", "loadvane"]


def loadvane(*arguments, **options):
    """Run a command to its end."""
    return subprocess.run([*LOADVANE, *map(str, arguments)], capture_output=True, text=True, timeout=300, **options)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def eventually(check, seconds=60):
    """The first true result of `check`. A server that is not up yet counts as false."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        started = time.thread_time()
        with contextlib.suppress(requests.ConnectionError):
            if result := check():
                return result
        time.sleep(max(0.02, 5 * (time.thread_time() - started)))  # a costly check must leave the server its core
    raise AssertionError(f"not true within {seconds} s: {check}")


def parse_metrics(text):
    """A scrape as {'name{a="b",c="d"}': value}, with the labels in alphabetical order."""
    samples = {}
    for family in text_string_to_metric_families(text):
        for sample in family.samples:
            labels = ",".join(f'{name}="{value}"' for name, value in sorted(sample.labels.items()))
            samples[f"{sample.name}{{{labels}}}" if labels else sample.name] = sample.value
    return samples


class Server:
    """A process that takes --web.listen-address. `with` waits until it is ready, and kills it afterwards."""

    listen_flag = "--web.listen-address"

    def __init__(self, *command, ready="/-/ready", host="127.0.0.1", scheme="http", client=None, **options):
        self.port = free_port()
        self.address = f"{host}:{self.port}"
        self.url = f"{scheme}://{self.address}"
        self._ready, self._client = ready, client or {}
        self._folder = tempfile.TemporaryDirectory()
        self._log = Path(self._folder.name, "log")
        with self._log.open("w") as log:
            command = [*map(str, command), f"{self.listen_flag}={self.address}"]
            self.process = subprocess.Popen(command, stdout=log, stderr=log, **options)

    def __enter__(self):
        try:
            eventually(lambda: self.process.poll() is not None or self.get(self._ready).ok)
            assert self.process.poll() is None, self.log
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    @property
    def log(self):
        return self._log.read_text()

    def get(self, path, **options):
        return requests.get(self.url + path, **{"timeout": 30, **self._client, **options})

    def metrics(self):
        return parse_metrics(self.get("/metrics").text)

    def stop(self):
        self.process.terminate()
        return self.process.wait(30)


def daemon(*arguments, **options):
    return Server(*LOADVANE, *arguments, **options)
