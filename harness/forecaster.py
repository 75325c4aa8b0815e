"""One entry of the forecaster in this process, on a simulated clock."""

from harness.processes import parse_metrics
from loadvane.daemons.forecaster.entry import ForecastEntry
from loadvane.daemons.forecaster.metrics import ForecasterMetrics
from loadvane.daemons.forecaster.settings import EntrySpec, Shard

START = 1_800_000_040


class SimulatedEntry(ForecastEntry):
    def __init__(self, source, folder, now=START, shard=(0, 1), query="disk", **spec):
        self.now = now
        folder.mkdir(exist_ok=True)
        spec = EntrySpec("disks", query, **{"limit": 0.9, **spec})
        super().__init__(spec, source, folder, Shard(*shard), lambda: self.now, lambda _: None)

    def run(self, later=0):
        """Moves the clock, and works until nothing is due."""
        self.now += later
        while self.work() < 1:
            pass
        return self

    def text(self):
        return b"".join(part.plain for part in ForecasterMetrics().render([self.snapshot], self.now)).decode()

    def metrics(self, prefix="loadvane_"):
        return {name: value for name, value in parse_metrics(self.text()).items() if name.startswith(prefix)}

    def health(self, name):
        return self.metrics()[f'loadvane_forecaster_{name}{{forecast="disks"}}']
