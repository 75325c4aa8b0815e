"""Across hosts, how good is each method against `last`, do the intervals hold, and which hosts are hard to predict?"""

from dataclasses import replace

from grafana_foundation_sdk.builders.dashboard import Dashboard

from dashboards.frame import HORIZONS, JOB, SIGNALS, Panel, board, by_host, job_and_cluster
from dashboards.panels import HOST_LABELS, INK, TINT, Look, chart, figure, listing, matrix

AGAINST_LAST = Look(decimals=2, steps=[(0, "green"), (0.98, "text"), (1.02, "orange"), (1.25, "red")], cell=INK)
HELD = Look("percentunit", 0, [(0, "red"), (0.75, "orange"), (0.85, "green"), (0.97, "blue")], INK)
LAST = {"last": "vector(1)"}
_HEAT = [(0, "#1f7a3a"), (0.7, "#22572f"), (0.9, "#243a2a"), (0.98, "#24272c"), (1.02, "#54391d"), (1.25, "#7a2a2a")]

_SCORED = f"job_signal_horizon:loadvane_scored_hosts:count{{{JOB}}}"
_SHOWN = "job_signal_horizon:loadvane_error_over_last:geomean"
_EACH_METHOD = "job_method_signal_horizon:loadvane_error_over_last:geomean"
_COVERAGE = f"job_signal_horizon:loadvane_coverage:mean_ratio{{{JOB}}}"
_RATIO = "Squared error over that of the last value, fading over six hours. Under 1 is better."
_WARMING = "Warming up"


def _mean(values: str, by: str = "") -> str:
    """The rules average over the hosts that share their labels. Weighing by hosts joins those groups."""
    weigh = f"* ignoring (method) group_left () {_SCORED}"
    return f"sum by ({by}) ({values} {weigh}) / sum by ({by}) ({values} ^ 0 {weigh})"


def _geomean(record: str, by: str = "", signal: str = ".+") -> str:
    series = f'{record}{{{JOB}, signal=~"{signal}"}}'
    return f"exp({_mean(f'ln({series})', by)})"


def build() -> Dashboard:
    charts = [
        chart("Error ÷ last, by signal", _RATIO, {"{{signal}}": _geomean(_SHOWN, "signal")}, "none", LAST),
        chart(
            "90% intervals that held, by horizon",
            "The share of samples that fell inside the interval forecast for them, fading over six hours.",
            {"{{horizon}}": _mean(_COVERAGE, "horizon")},
            "percentunit",
            {"nominal": "vector(0.9)"},
        ),
    ]
    for panel in charts:
        panel.max_data_points(180)  # these figures fade over hours
    return board(
        "Accuracy",
        __doc__,
        job_and_cluster("loadvane_cpus"),
        (3, [(4, panel) for panel in _figures()]),
        (10, [(8, _methods(signal, title)) for signal, title in SIGNALS.items()]),
        (9, [(7, charts[0].decimals(2)), (7, charts[1].axis_soft_min(0.8).max(1)), (10, _hardest())]),
    )


def _figures() -> list[Panel]:
    learned = f"min without (job, pod, signal) (loadvane_learned_seconds{{{JOB}}})"
    about = f"{_RATIO} The geometric mean over hosts and horizons, for the method that is published."
    return [
        *(
            figure(f"{title} error ÷ last", about, _geomean(_SHOWN, signal=signal), AGAINST_LAST, _WARMING)
            for signal, title in SIGNALS.items()
        ),
        figure("90% intervals that held", "Over hosts, signals and horizons.", _mean(_COVERAGE), HELD, _WARMING),
        figure(
            "Hosts scored",
            "Hosts with six hours of learning. A signal that hardly moves is left out of every figure here.",
            f"sum({learned} >= bool 6 * 3600)",
        ),
        figure("Hosts warming up", "Hosts with under six hours of learning.", f"sum({learned} < bool 6 * 3600)"),
    ]


def _methods(signal: str, title: str) -> Panel:
    return matrix(
        f"{title}: each method's error ÷ last",
        f"{_RATIO} The geometric mean over hosts, so that each counts alike.",
        _geomean(_EACH_METHOD, "method, horizon", signal),
        replace(AGAINST_LAST, steps=_HEAT, cell=TINT),
        "method",
        "horizon",
        {horizon: horizon for horizon in HORIZONS},
    )


def _hardest() -> Panel:
    def by_signal(series: str) -> str:
        return by_host(series, "horizon")

    ahead = f'{{{JOB}, horizon="15m"}}'
    ratio = by_signal(f"instance_signal_horizon:loadvane_error_over_last:ratio{ahead}")
    typical = by_signal(f"instance_signal:loadvane_typical_error_15m:ratio{{{JOB}}}")
    return listing(
        "Hardest to predict, 15 minutes ahead",
        "The root of the mean squared error, as a share of the host's CPUs or memory.",
        {**HOST_LABELS, "signal": "Signal"},
        {
            "Typical error": (typical, Look("percentunit", 1)),
            "Error ÷ last": (ratio, AGAINST_LAST),
            "Intervals held": (f"{by_signal(f'loadvane_forecast_coverage_ratio{ahead}')} and {ratio}", HELD),
        },
        sort="Typical error",
        descending=True,
        width=130,
        opens="Host",
    )
