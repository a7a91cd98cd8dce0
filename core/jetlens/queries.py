"""The dashboard's face of the library: all that it calls, besides the public names and the plots.

It holds no code, and nothing in the library imports it. A page takes a `ResolvedView`, which is a view
applied to an atlas, and asks one of the measures here. Their results are cached with the atlas, and are
read-only.
"""

# ruff: noqa: F401
from jetlens.evaluation.area import random_coverage
from jetlens.index.binning import JETS
from jetlens.index.cache import Cache
from jetlens.index.flat_scores import Flattening, cuts_a_score, is_score, jet_mass, jet_masses
from jetlens.index.kinds import kinds_of
from jetlens.index.map_index import CLASSES, MapIndex, map_index
from jetlens.index.members import Counts, counts, mean, nearest, page, rows
from jetlens.index.scores import score_range
from jetlens.io.export import export_table
from jetlens.kinds.groups import parse_groups
from jetlens.measures.area.blind_spots import BlindSpot, Uncovered, uncovered
from jetlens.measures.area.coverage import area_roc, coverage
from jetlens.measures.area.overlap import efficiency_map, overlap
from jetlens.measures.arguments import default_view, resolve_view, typed_filter, why_no_group, with_region
from jetlens.measures.breadth.by_kind import THIN_JETS, blind_kinds, difference_by_kind, efficiency_by_kind
from jetlens.measures.combinations.ranking import combinations
from jetlens.measures.curves import auc, roc
from jetlens.measures.distances.distortion import MAX_CLASSES, Pairs, all_pairs, class_distances, survey
from jetlens.measures.distances.jet_images import MAX_AXES, average, reach_of, typical
from jetlens.measures.distances.metric import MAX_HELD, JetMetric, affordable_count, is_truncated, metric_of
from jetlens.measures.downloads import curves as curves_download
from jetlens.measures.downloads import leaderboard_download, need_curves, provenance, write_selection
from jetlens.measures.efficiencies import efficiency_by_sample, sample_efficiencies
from jetlens.measures.excess import study as resonant_study
from jetlens.measures.excess.contrasts import REFUSED, ExcessOptions, chosen_samples, chosen_test, shows
from jetlens.measures.excess.tables import (
    EVIDENCE,
    Counted,
    ExcessMap,
    differing_columns,
    excess_by_kind,
    excess_map,
    kind_view,
    of_jet,
    patch_view,
)
from jetlens.measures.histograms import axis_of, differences, fitted_axis, with_axis
from jetlens.measures.leaderboard import leaderboard, random_score, remarks
from jetlens.measures.learned import describe_window, learned, learned_in_words, observables_to_try
from jetlens.measures.maps.landmarks import has_guide
from jetlens.measures.paired import paired_differences, verdict
from jetlens.measures.precomputation import load_first_answers, precompute
from jetlens.measures.rates import rates_at
from jetlens.measures.resolved import USUAL_HISTOGRAMS, ResolvedView
from jetlens.measures.sculpting import sculpting
from jetlens.measures.selected import selected_jets, sorted_rows, typical_row
from jetlens.measures.thresholds import quantile_of_score, score_at_quantile
from jetlens.search.result import (
    HuntCut,
    HuntResult,
    HuntWindow,
    features_table,
    global_in_words,
    local_significance,
)
from jetlens.search.stored import NO_HUNT, hunt_names
from jetlens.search.validation.tables import null_table, reach_caption, reach_table
from jetlens.search.validation.tables import verdict as validation_verdict
from jetlens.search.wording import confirmation as hunt_confirmation
from jetlens.search.wording import looks_table
from jetlens.store.columns import DISTORTION_PREFIX, IDS, KIND, SCORE_PREFIX
from jetlens.store.folder import ChangedAtlasError, is_shipped
from jetlens.store.store import find_atlas
from jetlens.stored_results import Result, shipped
from jetlens.view.filters import JETS_OF_AN_EVENT, AnyFilter, Filter, default_filters, with_jet
from jetlens.view.selection import Brush, Selection, Shape
from jetlens.view.settings import Axis, Cells, Cut, Viewport, exact, percent, rough_percent
from jetlens.view.view import (
    MAX_HISTOGRAMS,
    MAX_NAME,
    MAX_SHAPES,
    ColourOptions,
    DetectorOptions,
    DifferenceOptions,
    HistogramOptions,
    Region,
    Section,
    View,
    Window,
)
