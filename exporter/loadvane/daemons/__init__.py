"""The daemons, and the loop and HTTP server that they share."""
