"""Every number that the dashboard shows. Results are exact, cached with the atlas and read-only."""

from jetlens.atlas.queries.areas import (
    Coverage,
    WorkingPoint,
    area_roc,
    cell_image,
    coverage,
    curves_table,
    working_point,
)
from jetlens.atlas.queries.blind import BlindSpot, BlindSpots, blind_spots
from jetlens.atlas.queries.comparison import (
    OUTCOMES,
    Comparison,
    EfficiencyMap,
    ScorePlane,
    compare,
    efficiency_map,
    score_plane,
)
from jetlens.atlas.queries.curves import roc, score_range, threshold
from jetlens.atlas.queries.histograms import Binned, Histogram, column_range, histogram, rank_observables
from jetlens.atlas.queries.index import MapIndex, map_index
from jetlens.atlas.queries.maps import column_mean, density, sample_colours
from jetlens.atlas.queries.passing import Sculpting, sample_efficiencies, sculpted_column, sculpting
from jetlens.atlas.queries.sample_contours import SampleContours, contours
from jetlens.atlas.queries.select import Counts, counts, mask, mean, nearest, page, rows
from jetlens.atlas.queries.selection import Brush, Selection, Shape
from jetlens.atlas.queries.settings import Cells, Cut, Viewport
from jetlens.atlas.queries.standings import leaderboard
from jetlens.atlas.queries.teams import combinations
from jetlens.atlas.queries.warming import warm_up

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
    "warm_up",
    "working_point",
]  # fmt: skip
