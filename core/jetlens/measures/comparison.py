"""Old names, until their last callers have moved."""

from jetlens.measures.thresholds import why_no_thresholds  # noqa: F401

OUTCOMES = Comparison = EfficiencyMap = ScorePlane = compare = efficiency_map = score_plane = None
