"""A search for a resonance, from its events to its significance or its limit."""
