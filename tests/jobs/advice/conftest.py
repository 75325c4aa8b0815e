import pytest

from loadvane.jobs import slurm_site


@pytest.fixture(autouse=True)
def no_local_slurm(monkeypatch):
    """The advice must not depend on a Slurm that whoever runs the tests may have."""
    monkeypatch.setattr(slurm_site, "sampling_interval", lambda: None)
    monkeypatch.setattr(slurm_site, "partition_limits", lambda _: (None, None))
    monkeypatch.setattr(slurm_site, "memory_request_scope", lambda _: None)
