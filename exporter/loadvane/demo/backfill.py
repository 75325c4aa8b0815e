"""History for a Prometheus that has not started yet."""

import re
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import requests
import yaml

from loadvane.common.errors import InputError
from loadvane.prometheus.promql import matchers

RULES = Path(__file__).with_name("rules")
_RECORD = re.compile(r"\w+:\w+:\w+")


def series_name(metric: str, labels: Mapping[str, str]) -> str:
    return f"{metric}{{{matchers(labels)}}}"


def stamped(scrape: str, labels: Mapping[str, str], time: float) -> str:
    """A scrape as Prometheus would have stored it."""
    target, ending = "{" + matchers(labels), f" {time:.0f}\n"
    return "".join(
        (line.replace("{", f"{target},", 1) if "{" in line else line.replace(" ", f"{target}}} ", 1)) + ending
        for line in scrape.splitlines()
        if not line.startswith("#")
    )


def read_rules(name: str) -> list[dict[str, str]]:
    return [rule for group in yaml.safe_load((RULES / name).read_bytes())["groups"] for rule in group["rules"]]


def spelled_out(expression: str) -> str:
    """With each recording rule's name replaced by its expression, so that it needs only the scrapes."""
    records = {rule["record"]: rule["expr"] for rule in read_rules("recording.yml")}
    while _RECORD.search(expression):
        expression = _RECORD.sub(lambda name: f"({records[name[0]]})", expression)
    return expression


def recorded(url: str, start: float, end: float, step: float) -> Iterator[str]:
    """What the recording rules would have stored, asked of a Prometheus that has only the scrapes.

    promtool can do this too, but not for a rule that builds on another, and it writes a block per rule and two hours.
    """
    for record in (rule["record"] for rule in read_rules("recording.yml")):
        reply = ask(f"{url}/api/v1/query_range", query=spelled_out(record), start=start, end=end, step=step)
        reply.raise_for_status()
        for series in reply.json()["data"]["result"]:
            name = series_name(record, series["metric"])
            yield from (f"{name} {value} {time}\n" for time, value in series["values"])


def ask(url: str, **parameters: str | float) -> requests.Response:
    with requests.Session() as session:
        session.trust_env = False  # a proxy cannot reach our loopback
        return session.get(url, params=parameters, timeout=120)


def write_blocks(lines: Iterable[str], data: Path) -> None:
    text = data.with_name("backfill.txt")
    with text.open("w", encoding="utf-8") as file:
        file.writelines(lines)
        file.write("# EOF\n")
    command = ["promtool", "tsdb", "create-blocks-from", "openmetrics", "--max-block-duration=2000h", text, data]
    done = subprocess.run([*map(str, command)], capture_output=True, text=True)
    text.unlink()
    if done.returncode:
        raise InputError(f"promtool could not write the history: {done.stderr.strip()}. Try --no-prometheus")
