"""Requests and limits for workloads, from the history of their usage."""
