"""Old names, until their last callers have moved."""

from jetlens.measures.breadth.by_kind import THIN_JETS, efficiency_by_kind  # noqa: F401
from jetlens.measures.selected import typical_row  # noqa: F401
