"""`loadvane demo` as a process."""

import contextlib

from harness.processes import daemon, free_port


@contextlib.contextmanager
def starting_demo(*flags, **options):
    """It may not listen yet. It is stopped gently, so that it stops its Prometheus."""
    server = daemon("demo", f"--prometheus.listen-address=127.0.0.1:{free_port()}", *flags, **options)
    try:
        yield server
    finally:
        server.stop()
