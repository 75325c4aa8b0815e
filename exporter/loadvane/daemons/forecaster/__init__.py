"""`loadvane forecaster`: forecasts of the series in a Prometheus."""
