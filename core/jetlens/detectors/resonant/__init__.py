"""Weakly supervised searches for a resonance (arXiv:2310.13057), and their references."""
