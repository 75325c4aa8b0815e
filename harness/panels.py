"""The committed dashboards and rules, and a panel's queries as Grafana would send them."""

import json
import re
from pathlib import Path

import requests
import yaml

ROOT = Path(__file__).parents[1]
DASHBOARDS = {path.stem: json.loads(path.read_text()) for path in sorted(ROOT.glob("dashboards/*.json"))}
RULES = [
    rule
    for path in sorted(ROOT.glob("rules/*.yml"))
    for group in yaml.safe_load(path.read_text())["groups"]
    for rule in group["rules"]
]
ALERTS = {rule["alert"]: rule for rule in RULES if "alert" in rule}

_NOT_METRICS = re.compile(
    r'"[^"]*"|\{[^}]*\}|\[[^]]*\]|\$\w+|\b(by|without|on|ignoring|group_left) \([^)]*\)'
    r"|\b(and|or|unless|bool|offset|sum|min|max|avg|count|group)\b(?!:)|\w+\(|\b\d[\w.]*"
)


def metrics_in(expression):
    # A record's name may end in an operator's, as in `a:b:max`.
    records = set(re.findall(r"\b[a-z_]+:\w+:\w+", expression))
    rest = re.sub(r"\b[a-z_]+:\w+:\w+", " ", expression)
    return records | set(re.findall(r"[A-Za-z_]\w*", _NOT_METRICS.sub(" ", rest)))


def seconds_from_now(text):
    """Of `now-6h` or `now+1h`."""
    return int(text.removeprefix("now").removesuffix("h") or 0) * 3600


def fill(text, dashboard, **chosen):
    """A variable with no choice made is empty, as in Grafana when no series has its label."""
    values = {
        variable["name"]: variable.get("allValue") or variable.get("current", {}).get("value") or ""
        for variable in dashboard["templating"]["list"]
    }
    values |= {"__range": "6h", **chosen}
    return re.sub(r"\$([a-z_]\w*)", lambda name: values[name[1]], text)


def run(url, dashboard, panel, target, now, **chosen):
    """The series that one of a panel's queries gives, at the dashboard's own time range."""
    edges = (f"now-{panel['timeFrom']}", "now") if "timeFrom" in panel else map(dashboard["time"].get, ("from", "to"))
    start, end = (now + seconds_from_now(edge) for edge in edges)
    step = max(15, (end - start) / panel.get("maxDataPoints", 1440))
    path, times = ("query", {"time": end}) if target["instant"] else ("query_range", {"start": start, "end": end})
    form = {"query": fill(target["expr"], dashboard, **chosen), "step": step, **times}
    reply = requests.post(f"{url}/api/v1/{path}", data=form, timeout=120).json()
    assert reply["status"] == "success", reply
    return reply["data"]["result"]
