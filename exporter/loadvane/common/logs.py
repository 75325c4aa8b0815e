"""The daemons' log: one logfmt line per event on standard error, like Prometheus's own."""

import json
import logging
import time


class _Logfmt(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        moment = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(record.created))
        return f"time={moment} level={record.levelname} msg={json.dumps(super().format(record))}"


def start_logging(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Logfmt())
    logging.basicConfig(level=level.upper(), handlers=[handler])
    logging.getLogger("urllib3").setLevel(logging.ERROR)  # it would log every retry


class FailureLog:
    """For work that is retried often: logs a failure once when it begins, and once when it ends."""

    def __init__(self, subject: str) -> None:
        self._subject = subject
        self.present = False

    def report(self, cause: object) -> None:
        if not self.present:
            logging.getLogger(__name__).warning("%s failed: %s", self._subject, cause)
        self.present = True

    def clear(self) -> None:
        if self.present:
            logging.getLogger(__name__).info("%s works again", self._subject)
        self.present = False
