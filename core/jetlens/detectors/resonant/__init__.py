"""Methods that find a resonance in a mass spectrum without truth labels (arXiv:2310.13057)."""
