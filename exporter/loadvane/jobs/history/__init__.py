"""What the sidecar has read and learned, in one SQLite file."""
