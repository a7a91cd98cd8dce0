"""The measurements behind `jetlens study`."""
