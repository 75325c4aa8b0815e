"""Job logs, their history, and estimates of the next run."""
