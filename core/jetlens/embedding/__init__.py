"""Comparing jets by their shape: the Energy Mover's Distance, the maps that follow it, and kinds of jet."""
