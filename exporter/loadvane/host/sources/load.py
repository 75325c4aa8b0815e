"""The load averages."""

import math

import psutil

from loadvane.host.sources import Figures, Source


class Load(Source):
    name = "load"

    def read(self) -> Figures:
        # psutil asks the kernel for the load, whatever its procfs is.
        fields = self.file("loadavg").split()[:3] if self.has_procfs else psutil.getloadavg()
        loads = [float(field) for field in fields]
        if len(loads) < 3 or not all(0 <= load < math.inf for load in loads):
            raise ValueError(f"{loads} are not load averages")
        return {"load_avg": loads[0], "load5": loads[1], "load15": loads[2]}
