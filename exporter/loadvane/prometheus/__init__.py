"""Reading from Prometheus, and writing for it."""
