"""A search for a resonance, from its events to its significance or its limit.

Start at `hunting.py`. It reads the events (`inputs.py`), takes each look at each window (`looks`), and
returns a `HuntResult` (`result.py`). `atlas/hunting.py` is its public face, which can also draw.
"""
