"""The sets of detectors that do best together."""
