"""What did this host do, what had been forecast for each moment, and what comes next?"""

from itertools import pairwise

from grafana_foundation_sdk.builders.dashboard import Dashboard

from dashboards.accuracy import AGAINST_LAST, HELD, LAST
from dashboards.frame import HORIZONS, SIGNALS, Panel, any_of, board, by_host, one_of
from dashboards.panels import BYTES, COUNT, UNSEEN, Look, banded, chart, line, listing

HOST = 'job=~"$job", cluster="$cluster", instance="$instance"'
LOOKS = {"load_avg": Look(decimals=2), "free_mem": BYTES, "cpu_idle": Look("percentunit", 0)}


def build() -> Dashboard:
    variables = [
        any_of("job", "loadvane_cpus"),
        one_of("instance", 'loadvane_cpus{job=~"$job"}'),
        one_of("cluster", 'loadvane_cpus{job=~"$job", instance="$instance"}'),
        one_of("horizon", f"free_mem_predicted{{{HOST}}}", default="15m"),
    ]
    rows = [(7, [(16, _plot(signal, title)), (8, _ahead(signal, title))]) for signal, title in SIGNALS.items()]
    methods = [(8, _methods(signal, title)) for signal, title in SIGNALS.items()]
    return board("Host", __doc__, variables, *rows, (8, methods)).time("now-5h", "now+1h")


def _line(series: str) -> str:
    return by_host(series, "signal", "method", "horizon")


def _latest(series: str) -> str:
    """The newest value. The time range ends an hour from now, where a plain selector would find nothing."""
    return f"last_over_time(({series})[65m:15s] @ end())"


def _age(signal: str) -> str:
    """Seconds since the newest sample."""
    return f"(time() - {_latest(_line(f'timestamp({signal}{{{HOST}}})'))})"


def _forecasts(signal: str, horizon: str) -> dict[str, str]:
    band = f'{{{HOST}, signal="{signal}", horizon=~"{horizon}"}}'
    return {
        "Low": f"loadvane_forecast_lower{band}",
        "Forecast": f'{signal}_predicted{{{HOST}, horizon=~"{horizon}"}}',
        "High": f"loadvane_forecast_upper{band}",
    }


def _fan(signal: str, part: str) -> str:
    """Straight lines from the latest sample through what was then forecast for each horizon."""
    age = _age(signal)
    points = {0: _latest(_line(f"{signal}{{{HOST}}}"))}
    points |= {seconds: _latest(_line(_forecasts(signal, horizon)[part])) for horizon, seconds in HORIZONS.items()}
    return " or ".join(
        f"{first} + ({second} - {first}) * (({age} >= {start} <= {end}) - {start}) / {end - start}"
        for (start, first), (end, second) in pairwise(points.items())
    )


def _plot(signal: str, title: str) -> Panel:
    # Prometheus would carry the last sample five minutes into the future.
    measured = f"({_line(f'{signal}{{{HOST}}}')} unless {_age(signal)} > 30)"
    made = {
        part: f"{_line(f'{series} offset $horizon')} and {measured}"
        for part, series in _forecasts(signal, "$horizon").items()
    }
    panel = chart(
        f"{title} on $instance, and the forecast made $horizon earlier",
        "The band is the 90% interval. The dashed line and its band are the latest forecast, for the hour ahead.",
        {**made, **{f"{part} ahead": _fan(signal, part) for part in made}, "Measured": measured},
        LOOKS[signal].unit,
    )
    return banded(panel).axis_width(70)


def _error(signal: str, matchers: str) -> str:
    return f'loadvane_forecast_mean_squared_error{{{HOST}, signal="{signal}", {matchers}}}'


def _ahead(signal: str, title: str) -> Panel:
    def by_horizon(series: str) -> str:
        return _latest(by_host(series, "signal", "method"))

    errors = f'loadvane_forecast_mean_squared_error{{{HOST}, signal="{signal}"}}'
    shown = f"{errors} and ignoring (horizon) loadvane_shown_method_info{{{HOST}}}"
    last = _error(signal, 'method="last"')
    columns = {part: (by_horizon(series), LOOKS[signal]) for part, series in _forecasts(signal, ".+").items()}
    order = " or ".join(
        f'label_replace(vector({time}), "horizon", "{name}", "", "")' for name, time in HORIZONS.items()
    )
    return listing(
        f"{title} ahead",
        "The latest forecasts and 90% intervals, how often the intervals held, and the squared error against last.",
        {"horizon": "In"},
        {
            **columns,
            "Held": (by_horizon(f'loadvane_forecast_coverage_ratio{{{HOST}, signal="{signal}"}}'), HELD),
            "÷ last": (f"{by_horizon(shown)} / ({by_horizon(last)} > 0)", AGAINST_LAST),
            UNSEEN: (f"0 * {columns['Forecast'][0]} + on (horizon) group_left () ({order})", COUNT),
        },
        sort=UNSEEN,
        width=55,
    )


def _methods(signal: str, title: str) -> Panel:
    others, last = (_error(signal, f'horizon="$horizon", method{match}"last"') for match in ("!=", "="))
    panel = chart(
        f"{title}: error ÷ last at $horizon",
        "Each method's squared error over that of the last value, fading over six hours. Under 1 is better.",
        {"{{method}}": f"{by_host(others)} / ignoring (method) group_left () ({by_host(last)} > 0)"},
        "none",
        LAST,
    )
    return panel.line_width(1).override_by_name("auto", line("text"))
