"""Real and simulated daemons, fleets and logs, for the tests and the benchmarks alike."""
