"""Login sessions. Without login records, as in a pod, their number is unknown rather than 0."""

import os
from pathlib import Path

import psutil

from loadvane.host.sources import Figures, Source

LOGIN_RECORDS = (Path("/var/run/utmp"), Path("/var/run/utmpx"))


class Users(Source):
    name = "users"

    def read(self) -> Figures:
        sessions = len(psutil.users())
        known = sessions or any(os.access(path, os.R_OK) and path.stat().st_size for path in LOGIN_RECORDS)
        return {"users": sessions} if known else {}
