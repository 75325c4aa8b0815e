"""Quantiles of a series at every step ahead, its peaks, and the time to a limit, from a window of history."""

from loadvane.forecast.paths.forecaster import Forecast, Limit, forecast_paths, forecast_with_peaks, seconds_to_limit
from loadvane.forecast.paths.window import history_steps

__all__ = ["Forecast", "Limit", "forecast_paths", "forecast_with_peaks", "history_steps", "seconds_to_limit"]
