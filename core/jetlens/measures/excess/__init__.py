"""Observed against expected, on the map and by kind."""
