"""Which node will have room for a job."""
