"""Serving the dashboard: the command, and who may connect."""
