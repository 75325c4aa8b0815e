"""`loadvane demo`: made-up hosts, jobs and disks, run through the real exporter, sidecar and forecaster."""
