"""The jetlens dashboard."""
