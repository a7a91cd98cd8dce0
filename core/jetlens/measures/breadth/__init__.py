"""Breadth, and the efficiency in each kind of jet."""
