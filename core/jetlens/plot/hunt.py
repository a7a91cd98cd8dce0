from jetlens.plot.resonance.hunt import scan_chart, spectra_chart

__all__ = ["scan_chart", "spectra_chart"]
