"""The machine's counters as one sample."""
