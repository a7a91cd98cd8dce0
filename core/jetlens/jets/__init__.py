"""The Jets container, clustering, preprocessing and substructure."""
