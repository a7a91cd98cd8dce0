"""Toy generators, Pythia and Delphes."""
