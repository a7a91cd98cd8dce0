"""The ways in which a hunt scores the events of a window. `choice.py` tries them all."""
