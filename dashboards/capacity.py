"""What runs out first and when, and how accurate have the forecaster's entries been?"""

from grafana_foundation_sdk.builders.dashboard import Dashboard

from dashboards.accuracy import AGAINST_LAST
from dashboards.frame import CLUSTER, Panel, any_of, board
from dashboards.panels import BAR, COUNT, INK, UNSEEN, Look, faults, figure, listing, matrix

DAY = 86_400
ENTRY = 'forecast=~"$forecast"'
CHOSEN = f'{ENTRY}, {CLUSTER}, instance=~"$instance"'
# The labels that tell the presets' series apart. Each is a variable of the Series dashboard.
LABELS = {
    "forecast": "Entry",
    "cluster": "Cluster",
    "instance": "Instance",
    "mountpoint": "Mount",
    "device": "Device",
    "namespace": "Namespace",
    "persistentvolumeclaim": "Claim",
    "resource": "Resource",
    "direction": "Direction",
}
HIDDEN = "job", "fstype", "node", "pod", "container", "endpoint", "service", "metrics_path", "prometheus"
CHANCES = {"Likely": "0.5", "Earliest": "0.1", "Latest": "0.9"}
TIME_LEFT = Look("s", 1, [(0, "red"), (DAY, "orange"), (7 * DAY, "text")], INK, width=105)
VALUE = Look("short", 2, width=85)
BAND = Look("percentunit", 0, [(0, "red"), (0.6, "orange"), (0.7, "green"), (0.95, "blue")], INK)  # it aims at 80%
_ROWS = 100
_HORIZONS = {horizon: horizon for horizon in ("1h", "1d", "7d")}


def time_left(chance: str, matchers: str = CHOSEN) -> str:
    return f'max without (chance) (loadvane_series_seconds_to_limit{{{matchers}, chance="{chance}"}})'


def gauge(name: str, matchers: str = CHOSEN) -> str:
    return f"max without () (loadvane_series_{name}{{{matchers}}})"


def _health(name: str) -> str:
    return f"loadvane_forecaster_{name}{{{ENTRY}}}"


def build() -> Dashboard:
    variables = [
        any_of("forecast", "loadvane_forecaster_entry_up"),
        any_of("cluster", f"loadvane_series_value{{{ENTRY}}}"),
        any_of("instance", f"loadvane_series_value{{{ENTRY}, {CLUSTER}}}"),
    ]
    error = _accuracy(
        "Error ÷ repeating the last day",
        "Each entry's error, over that of repeating the last day, on forecasts that fell due. Under 1 is better.",
        "error",
        AGAINST_LAST,
    )
    held = _accuracy("Bands that held", "The share of samples inside the band forecast for them.", "coverage", BAND)
    return board(
        "Capacity",
        __doc__,
        variables,
        (3, [(4, panel) for panel in _figures()]),
        (9, [(24, _first_to_run_out())]),
        (9, [(24, _fullest())]),
        (9, [(10, _entries()), (7, error), (7, held)]),
    )


def _figures() -> list[Panel]:
    def within(title: str, seconds: int, color: str) -> Panel:
        """Zero only if there are forecasts and no entry fails, so that a blind dashboard doesn't look healthy."""
        judged = (
            f'loadvane_series_forecast{{{CHOSEN}, quantile="0.5"}} and ignoring (horizon, quantile) {gauge("limit")}'
        )
        none = f"0 * count({judged}) unless on () {_health('entry_up')} == 0"
        count = f"count({time_left('0.5')} < {seconds}) or ({none})"
        description = f"Series with at least an even chance of reaching their limit within {title}."
        return figure(f"Run out within {title}", description, count, faults(color), "No data")

    return [
        figure("First to run out, in", "The shortest likely time to a limit.", f"min({time_left('0.5')})", TIME_LEFT),
        within("a day", DAY, "red"),
        within("a week", 7 * DAY, "orange"),
        figure("Series", "The series that the forecaster follows.", f"count({gauge('value')})", absent="No data"),
        figure(
            "Entries failing",
            "Entries whose last refresh failed. Their series may be missing from this page.",
            f"sum(1 - min by (forecast, cluster) ({_health('entry_up')}))",
            faults("red"),
            "No data",
        ),
        figure(
            "Series left out",
            "Series beyond their entry's cap. They have no forecasts.",
            f"sum({_health('series_dropped')})",
            faults("orange"),
            "No data",
        ),
    ]


def _first_to_run_out() -> Panel:
    # Series that only may run out come after all that are likely to.
    first = f"bottomk({_ROWS}, {time_left('0.5')} or {time_left('0.1')} + 1e9)"
    columns = {heading: (time_left(chance), TIME_LEFT) for heading, chance in CHANCES.items()}
    columns |= {"Now": (gauge("value"), VALUE), "Limit": (gauge("limit"), VALUE)}
    return listing(
        "What runs out first",
        "The time by which the limit is reached with a chance of 50% (likely), 10% (earliest) and 90% (latest). "
        "An empty cell is further than the forecaster looks. An entry's name leads to the series' history and path.",
        LABELS,
        {
            **{heading: (f"{query} and {first}", look) for heading, (query, look) in columns.items()},
            UNSEEN: (first, COUNT),
        },
        sort=UNSEEN,
        width=140,
        opens="Series",
        hidden=HIDDEN,
    )


def _fullest() -> Panel:
    # A limit under the value is a floor, or has been passed and is in the table above.
    fullest = f"topk({_ROWS}, {gauge('value')} / ({gauge('limit')} > 0) <= 1)"
    used = Look("percentunit", 0, [(0, "blue"), (0.8, "orange"), (0.95, "red")], BAR, width=485)
    return listing(
        "Nearest to their limits now",
        "The latest value as a share of its limit, whether or not it is growing.",
        LABELS,
        {"Of limit": (fullest, used)},
        sort="Of limit",
        descending=True,
        width=140,
        opens="Series",
        hidden=HIDDEN,
    )


def _entries() -> Panel:
    def by_entry(how: str, series: str) -> str:
        return f"{how} by (forecast, cluster) ({series})"

    age = Look("s", 0, [(0, "text"), (900, "red")], INK)
    return listing(
        "Entries",
        "Each entry's series over all shards, the shards on which it fails, and the time since its oldest refresh.",
        {"forecast": "Entry", "cluster": "Cluster"},
        {
            "Series": (by_entry("sum", _health("series")), COUNT),
            "Left out": (by_entry("sum", _health("series_dropped")), faults("orange")),
            "Failing": (by_entry("sum", f"1 - {_health('entry_up')}"), faults("red")),
            "Age": (by_entry("max", f"time() - {_health('last_success_timestamp_seconds')}"), age),
        },
        sort="Series",
        descending=True,
        width=150,
    )


def _accuracy(title: str, description: str, name: str, look: Look) -> Panel:
    mean = f"avg by (forecast, horizon) (loadvane_series_{name}_ratio{{{ENTRY}}})"
    renamed = f'label_replace({mean}, "entry", "$1", "forecast", "(.+)")'
    return matrix(title, description, renamed, look, "entry", "horizon", _HORIZONS)
