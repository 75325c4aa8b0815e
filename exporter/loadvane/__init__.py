"""Forecasts of what hosts will have free and what jobs will need."""

import os

__version__ = "0.2.0"  # `make chart` copies it into the Helm chart

# BLAS reads these once, on import, and would start a thread per core. Our matrices are too small to gain from any.
for _library in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
    os.environ.setdefault(_library, "1")
