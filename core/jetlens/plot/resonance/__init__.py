"""The plots of a search: its spectra, its excess, its limits, and the shipped study."""
