"""The experiments behind `jetlens study`, which produce the measured figures of the manual."""
