"""Running one command and measuring what its whole process tree uses."""
