"""Exact distances between jets: neighbours, typical jets, and how well a map keeps them."""
