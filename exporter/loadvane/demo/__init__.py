"""`loadvane demo`: made-up hosts and jobs, run through the real exporter and sidecar."""
