"""Serving the dashboard: the command, who may connect, and the atlases on offer."""
