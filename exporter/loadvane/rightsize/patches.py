"""Advice as strategic merge patches, for `kubectl patch` and for Kustomize.

Each container has a file of its own. A patch that lists several would put them in its own order, and the order of
init containers, which Prometheus does not know, matters.
"""

from collections.abc import Iterable
from pathlib import Path
from urllib.parse import quote

import yaml

from loadvane.common.errors import InputError
from loadvane.kubernetes.quantities import cpu_quantity, memory_quantity
from loadvane.rightsize.advice import ContainerAdvice, Finding


def check_patch_folder(folder: Path) -> None:
    """An old patch among the new ones would be applied with them."""
    if folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder} is not empty: remove the old patches, or name a new folder")


def patch(advice: ContainerAdvice) -> dict[str, object] | None:
    """Only what changes. None if nothing does."""
    record, resources = advice.record, {}
    for setting in ("request", "limit"):
        changed = {
            resource: quantity(amount)
            for resource, quantity in (("cpu", cpu_quantity), ("memory", memory_quantity))
            if (amount := getattr(advice.advised, field := f"{resource}_{setting}")) != getattr(record.present, field)
        }
        if changed:
            resources[f"{setting}s"] = changed
    if not resources or not record.workload or Finding.INJECTED in advice.findings:
        return None
    _, namespace, kind, name = record.workload
    containers = {
        "initContainers" if record.init else "containers": [{"name": record.container, "resources": resources}]
    }
    spec = {"template": {"spec": containers}}
    return {
        "apiVersion": "batch/v1" if kind == "CronJob" else "apps/v1",
        "kind": kind,
        "metadata": {"name": name, "namespace": namespace},
        "spec": {"jobTemplate": {"spec": spec}} if kind == "CronJob" else spec,
    }


def write_patches(folder: Path, advice: Iterable[ContainerAdvice]) -> int:
    """With several clusters, each gets a folder. Returns how many files were written."""
    advice = list(advice)
    several, written = len({one.record.workload.cluster for one in advice if one.record.workload}) > 1, 0
    folder.mkdir(parents=True, exist_ok=True)
    for one in advice:
        if (body := patch(one)) and (workload := one.record.workload):
            # Kubernetes allows no underscore in these names.
            name = "_".join((workload.namespace, workload.kind.lower(), workload.name, one.record.container))
            place = folder / f"cluster-{quote(workload.cluster, safe='')}" if several else folder
            place.mkdir(exist_ok=True)
            (place / f"{quote(name, safe='')}.yaml").write_text(yaml.safe_dump(body, sort_keys=False))
            written += 1
    return written
