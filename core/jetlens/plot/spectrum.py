from jetlens.plot.resonance.spectrum import spectrum_chart

__all__ = ["spectrum_chart"]
