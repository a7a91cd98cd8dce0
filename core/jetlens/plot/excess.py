from jetlens.plot.resonance.excess import column_chart, excess_chart, excess_kinds_chart

__all__ = ["column_chart", "excess_chart", "excess_kinds_chart"]
