"""The method that is shown by default."""

from loadvane.forecast.methods.means import AdaptiveWeightedMean


class Auto(AdaptiveWeightedMean):
    pass
