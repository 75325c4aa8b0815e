"""The alerts' part of `loadvane backtest`."""

import time
from collections.abc import Sequence

import click

from loadvane.backtest.alert_pages import AlertPage, AlertReplay, PresetResult
from loadvane.backtest.alert_rules import OUR_RULES
from loadvane.cli.output import print_table, progress, warn
from loadvane.common.errors import InputError
from loadvane.common.text import counted
from loadvane.common.units import DAY, human_duration
from loadvane.daemons.forecaster.alert_replay import fetch_preset, replay_preset
from loadvane.prometheus.client import Prometheus
from loadvane.prometheus.settings import PrometheusSettings

_LONGEST_SINCE = 366 * DAY
_MOST_PAGES = 20  # printed for each preset


def replay_alerts(settings: PrometheusSettings, match: str, since: float) -> list[AlertReplay]:
    """One for each preset that has series. A preset that cannot be fetched is left out, with a warning."""
    if since > _LONGEST_SINCE:
        warn("alerts are replayed for the last year only")
    prometheus, end, replays = Prometheus(settings, warn), time.time(), []
    for name in OUR_RULES:
        try:
            with progress(f"Fetching {name}") as advance:
                found = fetch_preset(prometheus, name, match, end, min(since, _LONGEST_SINCE), advance)
        except InputError as error:
            prometheus.instant("vector(1)")  # if the fault is not this preset's alone, this raises
            warn(f"the alerts on {name} are left out: {error}")
            continue
        if found:
            with progress(f"Replaying the alerts on {len(found):,} series of {name}") as advance:
                replays.append(replay_preset(name, found, advance))
    return replays


def print_alerts(results: Sequence[PresetResult]) -> None:
    click.echo(
        "The pages that each alert rule would have sent. A page is true if the limit was then reached, late if it"
    )
    click.echo("had been reached already, and open if the history ends too soon to tell.")
    for preset in results:
        span, incidents = human_duration(preset.end - preset.start), len(preset.incidents)
        click.echo(
            f"\n{preset.forecast}: {preset.series:,} series over {span}, at the limit {counted(incidents, 'time')}."
        )
        rows = [
            [
                *(rule.alert, rule.severity, len(rule.pages), *rule.outcomes.values()),
                f"{rule.incidents_warned} of {incidents}" if incidents else None,
                rule.median_seconds_early and human_duration(rule.median_seconds_early),
            ]
            for rule in preset.rules
        ]
        print_table(["Rule", "severity", "pages", *preset.rules[0].outcomes, "warned of", "median notice"], rows, "<<")
        if pages := sorted(
            ((page, rule) for rule in preset.rules for page in rule.pages), key=lambda each: each[0].time
        ):
            click.echo()
            lines = [[_utc(page.time), page.series, rule.alert, rule.severity, _outcome(page)] for page, rule in pages]
            print_table(["Sent (UTC)", "series", "rule", "severity", "outcome"], lines[-_MOST_PAGES:], "<<<<<")
            if len(pages) > _MOST_PAGES:
                click.echo(
                    f"These are the last {_MOST_PAGES} of {len(pages):,} pages: --json and --html have them all."
                )


def _utc(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.gmtime(moment))


def _outcome(page: AlertPage) -> str:
    if page.seconds_early:
        return f"true, {human_duration(page.seconds_early)} early"
    return page.outcome if page.outcome == "late" else f"{page.outcome}, at most {page.highest:.1%} used"
