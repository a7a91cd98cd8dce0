"""Adding scores and maps to an atlas, from files, arrays or detectors."""
