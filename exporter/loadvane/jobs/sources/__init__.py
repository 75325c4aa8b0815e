"""Where the sidecar's jobs come from: logs that grow and rotate, and `sacct`."""
