"""What more than one part of Loadvane needs."""
