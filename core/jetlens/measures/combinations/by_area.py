"""Old names, until their last callers have moved."""

from jetlens.measures.combinations.ranking import combinations  # noqa: F401
