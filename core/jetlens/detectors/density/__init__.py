"""Boosted density trees (Awaya and Ma, JMLR 2024): a normalising flow whose layers are trees."""
