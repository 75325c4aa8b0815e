"""Amounts as a pod's `resources` takes them. They are rounded up, so that a limit is never below the advice."""

from loadvane.common.units import MIB, round_up


def cpu_quantity(cores: float) -> str:
    """`250m` or `2`."""
    millicores = max(round_up(cores * 1000), 1)
    return f"{millicores}m" if millicores % 1000 else str(millicores // 1000)


def memory_quantity(size: float) -> str:
    """`300Mi` or `2Gi`."""
    mebibytes = max(round_up(size / MIB), 1)
    return f"{mebibytes}Mi" if mebibytes % 1024 else f"{mebibytes // 1024}Gi"
