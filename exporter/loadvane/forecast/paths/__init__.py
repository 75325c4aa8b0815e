"""Forecasts of hours to days, from a window of history."""
