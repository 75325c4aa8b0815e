"""The job sidecar."""
