"""The measurements of the embedding paper, arXiv:2208.05484."""
