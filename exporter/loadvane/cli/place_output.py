"""What `loadvane place` prints."""

import click

from loadvane.cli.output import print_json, print_table, warn
from loadvane.common.units import human_cores, human_duration, human_size
from loadvane.placement.needs import Needs
from loadvane.placement.ranking import LIKELY, Ranked, Ranking, reason
from loadvane.prometheus.hosts import MissingHost

_MOST_WARNINGS = 10


def report(needs: Needs, ranking: Ranking, missing: list[MissingHost], best: bool, as_json: bool) -> None:
    for name, cause in missing[:_MOST_WARNINGS]:
        warn(f"left out {name}: {cause}")
    if len(missing) > _MOST_WARNINGS:
        warn(f"left out {len(missing) - _MOST_WARNINGS} more nodes, which --json lists")
    if as_json:
        _print_json(needs, ranking, missing)
    elif best:
        click.echo("".join(f"{node.host}\n" for node in ranking.choices), nl=False)
    elif ranking.nodes:
        _print_table(needs, ranking)

    if not ranking.nodes:
        raise click.ClickException("no node answered")
    if not ranking.choices:
        raise click.ClickException("no node is large enough for this job")
    if doubtful := [ranked for ranked in ranking.nodes if ranked.jobs and _doubtful(ranked)]:
        others = f" (and {len(doubtful) - 1} more of the chosen nodes)" if doubtful[1:] else ""
        warn(f"there may be no room on {doubtful[0].node.name}{others}: {_reason(doubtful[0], needs)}")


def _doubtful(ranked: Ranked) -> bool:
    return not ranked.fits if ranked.chance is None else ranked.chance < LIKELY


def _reason(ranked: Ranked, needs: Needs) -> str:
    return reason(ranked, needs.cpu.value, needs.memory.value)


def _print_table(needs: Needs, ranking: Ranking) -> None:
    labels, writers = ("Run time", "CPU", "Memory"), (human_duration, human_cores, human_size)
    for label, write, figure in zip(labels, writers, needs, strict=True):
        click.echo(f"{label + ':':<10}{write(figure.value)}, {figure.source}")
    click.echo()
    rows = (
        [
            ranked.node.name,
            ranked.jobs or None,
            None if ranked.chance is None else f"{ranked.chance:.0%}",
            human_duration(ranked.node.room.duration),
            f"{ranked.node.room.cpu.expected:.1f}",
            human_size(ranked.node.room.memory.expected),
            _reason(ranked, needs),
        ]
        for ranked in ranking.nodes
    )
    print_table(["Node", "Jobs", "Chance", "Takes", "Free cores", "Free memory", "Reason"], rows, "<>>>>><")


def _print_json(needs: Needs, ranking: Ranking, missing: list[MissingHost]) -> None:
    def describe(ranked: Ranked) -> dict[str, object]:
        name, host, room = ranked.node
        supplies = {
            resource: {"total": supply.total, "expected": supply.expected, "worst": supply.worst}
            for resource, supply in (("cpu", room.cpu), ("memory", room.memory))
        }
        figures = {"speed": room.speed, "duration": room.duration, "covered": room.covered, **supplies}
        verdict = {"jobs": ranked.jobs, "probability": ranked.chance, "reason": _reason(ranked, needs)}
        return {"name": name, "host": host, **verdict, **figures}

    print_json(
        {
            "needs": {name: {"value": need.value, "source": need.source} for name, need in needs._asdict().items()},
            "choices": [node.host for node in ranking.choices],
            "nodes": [describe(ranked) for ranked in ranking.nodes],
            "missing": [node._asdict() for node in missing],
        }
    )
