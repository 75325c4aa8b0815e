"""Recorded series, and what replaying them shows."""
