"""Detectors that score one jet at a time."""
