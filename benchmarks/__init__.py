"""Run each as a module from the repository's root, as in: python -m benchmarks.exporter_cost"""

import loadvane  # noqa: F401  # before numpy: it keeps BLAS to one thread, and idle ones would count as CPU time
