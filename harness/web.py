"""Routes served from within the test's own process."""

import contextlib

from harness.processes import free_port
from loadvane.daemons.web.server import WebServer


@contextlib.contextmanager
def serving(routes, web_config=None):
    address = f"127.0.0.1:{free_port()}"
    web = WebServer([address], web_config)
    web.listen(routes)
    try:
        yield address
    finally:
        web.close()
