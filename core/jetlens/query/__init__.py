"""Every number that the dashboard shows. Results are exact, cached with the atlas and read-only."""

from jetlens.query.areas import (
    Coverage,
    WorkingPoint,
    area_roc,
    cell_image,
    coverage,
    curves_table,
    working_point,
)
from jetlens.query.best_combinations import combinations
from jetlens.query.blind import BlindSpot, BlindSpots, blind_spots
from jetlens.query.comparison import (
    OUTCOMES,
    Comparison,
    EfficiencyMap,
    ScorePlane,
    compare,
    efficiency_map,
    score_plane,
)
from jetlens.query.curves import roc, score_range, threshold
from jetlens.query.histograms import Binned, Histogram, column_range, histogram, rank_observables
from jetlens.query.index import MapIndex, map_index
from jetlens.query.leaderboards import leaderboard
from jetlens.query.maps import column_mean, density, sample_colours
from jetlens.query.passing import Sculpting, sample_efficiencies, sculpted_column, sculpting
from jetlens.query.precomputation import precompute
from jetlens.query.sample_contours import SampleContours, contours
from jetlens.query.select import Counts, counts, mask, mean, nearest, page, rows
from jetlens.query.selection import Brush, Selection, Shape
from jetlens.query.settings import Cells, Cut, Viewport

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
    "Histogram",
    "MapIndex",
    "SampleContours",
    "ScorePlane",
    "Sculpting",
    "Selection",
    "Shape",
    "Viewport",
    "WorkingPoint",
    "area_roc",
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
    "roc",
    "rows",
    "sample_colours",
    "sample_efficiencies",
    "score_plane",
    "score_range",
    "sculpted_column",
    "sculpting",
    "threshold",
    "working_point",
]  # fmt: skip
