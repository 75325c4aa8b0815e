"""HTTP for every daemon: listening, TLS, passwords and replies."""
