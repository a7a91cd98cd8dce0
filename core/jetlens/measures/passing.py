"""Old names, until their last callers have moved."""

from jetlens.measures.efficiencies import sample_efficiencies  # noqa: F401
from jetlens.measures.sculpting import Sculpting, overlap_with_a_cut, sculpting  # noqa: F401

sculpted_column = None
