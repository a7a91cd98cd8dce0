"""Every number that the dashboard shows, worked out from a store and a view.

Start at `view.py`, which says what to look at, `resolved.py`, which applies that to an atlas, and
`tables.py`, which answers with DataFrames. The other modules do the counting. They take a `MapIndex`, which
holds an atlas's jets in an order that makes a lasso fast, and a `Selection`. Their results are exact, are
cached with the atlas, and are read-only.
"""

from jetlens.index.map_index import MapIndex, map_index
from jetlens.index.members import Counts, counts, mask, mean, nearest, page, rows
from jetlens.measures.area.blind_spots import BlindSpot, BlindSpots, blind_spots
from jetlens.measures.area.coverage import (
    Coverage,
    WorkingPoint,
    area_roc,
    cell_image,
    coverage,
    curves_table,
    working_point,
)
from jetlens.measures.arguments import resolve_view
from jetlens.measures.combinations.by_area import combinations
from jetlens.measures.comparison import (
    OUTCOMES,
    Comparison,
    EfficiencyMap,
    ScorePlane,
    compare,
    efficiency_map,
    score_plane,
)
from jetlens.measures.curves import roc, score_range, threshold
from jetlens.measures.histograms import Binned, Histogram, column_range, histogram, rank_observables
from jetlens.measures.leaderboard import auc, leaderboard
from jetlens.measures.maps.contours import SampleContours, contours
from jetlens.measures.maps.images import column_mean, density
from jetlens.measures.passing import Sculpting, sample_efficiencies, sculpted_column, sculpting
from jetlens.measures.precomputation import precompute
from jetlens.measures.resolved import ResolvedView
from jetlens.measures.tables import selected_jets
from jetlens.stored_results import shipped as shipped_result
from jetlens.view.filters import Filter
from jetlens.view.selection import Brush, Selection, Shape
from jetlens.view.settings import Cells, Cut, Viewport
from jetlens.view.view import View

__all__ = [
    "OUTCOMES",
    "Binned",
    "BlindSpot",
    "BlindSpots",
    "Brush",
    "Cells",
    "Comparison",
    "Counts",
    "Coverage",
    "Cut",
    "EfficiencyMap",
    "Filter",
    "Histogram",
    "MapIndex",
    "ResolvedView",
    "SampleContours",
    "ScorePlane",
    "Sculpting",
    "Selection",
    "Shape",
    "View",
    "Viewport",
    "WorkingPoint",
    "area_roc",
    "auc",
    "blind_spots",
    "cell_image",
    "column_mean",
    "column_range",
    "combinations",
    "compare",
    "contours",
    "counts",
    "coverage",
    "curves_table",
    "density",
    "efficiency_map",
    "histogram",
    "leaderboard",
    "map_index",
    "mask",
    "mean",
    "nearest",
    "page",
    "precompute",
    "rank_observables",
    "resolve_view",
    "roc",
    "rows",
    "sample_efficiencies",
    "score_plane",
    "score_range",
    "sculpted_column",
    "sculpting",
    "selected_jets",
    "shipped_result",
    "threshold",
    "working_point",
]  # fmt: skip
