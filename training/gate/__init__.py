"""Rebuilds the weights of `auto`'s gate."""
