"""The measurements of arXiv:2310.13057, on a dijet sample with truth labels."""
