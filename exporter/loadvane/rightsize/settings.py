"""The settings of right-sizing: the flags of `loadvane rightsize`, and the forecaster's section `rightsize`."""

from loadvane.common.config import Duration, Section
from loadvane.common.units import DAY, HOUR, MINUTE


class RightsizeSettings(Section, frozen=True):
    enabled: bool = False  # in the forecaster
    match: str = ""
    cluster_label: str = "cluster"
    history: Duration = Duration(28 * DAY)
    min_history: Duration = Duration(3 * DAY)  # with one day, limits were exceeded twice as often
    interval: Duration = Duration(6 * HOUR)  # between the forecaster's runs

    def __post_init__(self) -> None:
        if not MINUTE <= self.history <= 90 * DAY:
            raise ValueError("the history must be from 1m to 90d")
        if not 0 < self.min_history <= self.history:
            raise ValueError(
                "--min-history (`min_history`, 3d by default) must be above 0 and no longer than the history"
            )
        if not MINUTE <= self.interval <= 7 * DAY:
            raise ValueError("`interval` must be from 1m to 7d")
        if not self.cluster_label:
            raise ValueError("the cluster label needs a name")
