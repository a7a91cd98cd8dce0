"""The tables of an atlas. Each method hands its work to `measures`."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from jetlens.atlas.contents import Contents
from jetlens.errors import JetlensError, JetlensWarning
from jetlens.index.members import select
from jetlens.measures import tables
from jetlens.measures.arguments import ViewSource, resolve_view
from jetlens.measures.breadth import tables as breadth_tables
from jetlens.measures.distances.metric import metric_of, warn_if_truncated
from jetlens.measures.distances.neighbours import neighbours
from jetlens.measures.excess.contrasts import resolve_contrast
from jetlens.measures.excess.tables import excess_table
from jetlens.measures.resolved import ResolvedView
from jetlens.view.view import View

if TYPE_CHECKING:
    pass


class Tables(Contents):
    """The part of `Atlas` that measures it."""

    def select(self, polygon: ArrayLike, embedding: str = "euclidean") -> np.ndarray:
        """Which jets lie inside a polygon of (m, 2) vertices on a map, as one boolean for each row."""
        return select(self.store, polygon, embedding)

    def neighbours(self, row: int, k: int = 10) -> tuple[np.ndarray, np.ndarray]:
        """The rows of the `k` jets nearest to one, and their exact EMDs, nearest first."""
        warn_if_truncated(metric_of(self.store), "the neighbours and their EMDs are not those of whole jets")
        return neighbours(self.store, row, k)

    def view(self, view: ViewSource = None, **settings: Any) -> View:
        """What to look at: a map, some jets, detectors and a threshold. All tables and plots take one.

        `view` is a `View`, a file that the dashboard saved, or a link from its address bar. With none, the
        start is every detector on the first map, at a background efficiency of 10%. The settings change it,
        and every table and plot takes them too.

        background_efficiency  The working point, from 0 to 1. Or give `signal_efficiency`, `efficiency`
                               (of all jets) or `threshold` (a score).
        detectors    Only these detectors.
        embedding    The map.
        bins         The number of cells across the map, in which area is counted.
        min_count    A cell is covered when more than this many of its jets pass.
        extent       (x0, x1, y0, y1) for the cells to span. By default they span all jets but far outliers.
        without      Samples to leave out.
        where        Cuts on columns, such as "pt > 500". Thresholds are set on the jets that pass them.
        jet          In an atlas of two-jet events: "heavier", which is the default, "lighter" or "both".
        polygon      (m, 2) vertices of a region to select. Selecting a region leaves thresholds as they are.
        region       The name of one of the view's regions to select, or None for the whole map.
        sculpting    The column to measure sculpting in. By default it is `mjj`, or else a jet mass.
        flat         Make every score flat in these columns for the background: "mass", or "mass,pt".
        kinds        Kinds of your own: a column of labels, or two observables, each cut into `kind_bins`.
        kind         Select the jets of one kind, by its number or its label in `efficiency_by_kind`.

        Each table's `attrs["jets"]` says which jets it covers, and `attrs["reason"]` why it is empty.
        """
        return resolve_view(self.store, view, **settings).view

    def leaderboard(self, view: ViewSource = None, **settings: Any) -> pd.DataFrame:
        """Each detector's figures of merit, indexed by detector. `view` lists the arguments.

        flat_breadth, breadth  The mean signal efficiency over the `kinds` that hold signal, for the score
                               made flat in mass and for the raw score. An atlas with kinds has these, and
                               is sorted by the first. A random score gets the background efficiency.
        auc, max_sic           The area under the ROC curve, and the best significance improvement.
        area_auc               The area under the area-adjusted curve; `area_auc_random` is a random score's.
        threshold, fpr, tpr    The cut, and the shares of the selected background and signal that pass it.
        area_fpr, area_tpr     The shares of their area on the map that are still covered after the cut.
                               `area_tpr_random` is what a random score covers.
        background_efficiency  What the cut really keeps of all the background. Tied scores can raise it.
        *_error, *_half        Half the width of a 95% interval, and the value with half as many jets.
        sculpting              How much the cut changes the background's mass spectrum, from 0 to 1.
        unscored, reason       The number of jets with no score, and why any number is missing.
        """
        resolved = resolve_view(self.store, view, **settings)
        return _with_warning(tables.leaderboard(resolved), resolved)

    def efficiency_by_kind(
        self, detector: str | None = None, minus: str | None = None, view: ViewSource = None, **settings: Any
    ) -> pd.DataFrame:
        """For each kind of jet, the share of its signal that a detector keeps, from `low` to `high` at 95%.

        With a second detector as `minus`, it gives their `difference` on the same jets. A kind is `thin` if
        it has fewer than 20 signal jets. Pass `flat="mass"` for scores that cannot gain by cutting on mass.
        """
        resolved = resolve_view(self.store, view, **settings)
        if minus is None:
            return _by_kind(breadth_tables.efficiency_by_kind(resolved, detector), resolved)
        detector = detector or resolved.detector
        return _by_kind(breadth_tables.difference_by_kind(resolved, detector, minus), resolved)

    def blind_kinds(self, view: ViewSource = None, *, limit: int = 5, **settings: Any) -> pd.DataFrame:
        """The kinds of signal that the chosen detectors miss, in words, and the best `detector` for each."""
        resolved = resolve_view(self.store, view, **settings)
        return _by_kind(breadth_tables.blind_kinds(resolved, limit), resolved)

    def breadth_curves(self, view: ViewSource = None, **settings: Any) -> pd.DataFrame:
        """Each chosen detector's breadth against the background efficiency `fpr`."""
        resolved = resolve_view(self.store, view, **settings)
        return _by_kind(breadth_tables.breadth_curves(resolved), resolved)

    def compare(
        self, first: str | None = None, second: str | None = None, view: ViewSource = None, **settings: Any
    ) -> pd.DataFrame:
        """Is the first detector better than the second? Their AUC, SIC and breadth on the same jets.

        Each row has the `difference`, its 95% interval from `low` to `high`, a `p_value`, and the name of the
        `better` detector if the interval excludes zero. The jets of one event are counted as one.
        """
        resolved = resolve_view(self.store, view, **settings)
        return _with_warning(breadth_tables.paired_differences(resolved, first, second), resolved)

    def roc_bands(self, view: ViewSource = None, **settings: Any) -> pd.DataFrame:
        """Points of each chosen detector's ROC curve, with the 95% interval of the TPR at each."""
        return breadth_tables.roc_bands(resolve_view(self.store, view, **settings))

    def efficiencies(self, view: ViewSource = None, **settings: Any) -> pd.DataFrame:
        """The weighted share of each sample (columns) that passes each detector (rows)."""
        return tables.efficiencies(resolve_view(self.store, view, **settings))

    def sculpting(self, view: ViewSource = None, **settings: Any) -> pd.DataFrame:
        """How much each detector's cut changes the background's mass spectrum, which can fake a bump.

        `sculpting` is the Jensen-Shannon divergence between the passing and the failing background: 0 for
        the same shape and 1 for no overlap. `sculpting_noise` is what a random cut would give.
        """
        return tables.sculpting(resolve_view(self.store, view, **settings))

    def blind_spots(self, view: ViewSource = None, *, limit: int = 5, **settings: Any) -> pd.DataFrame:
        """The largest connected areas of signal on the map that none of the chosen detectors covers.

        Each row gives the spot's `cells`, its `share` of the signal's area, its `signal_jets`, the sample
        that most of those come from, and its position.
        """
        return _with_warning(tables.blind_spots(resolve_view(self.store, view, **settings), limit))

    def combinations(
        self, view: ViewSource = None, *, maximise: str = "area", **settings: Any
    ) -> pd.DataFrame:
        """Sets of detectors, ranked by the signal area that they cover within the background efficiency.

        A set keeps a jet that passes any of its `detectors`, each at its entry in `thresholds`. To rank
        by breadth, `maximise` "breadth" or "flat_breadth". Half of the events then set the thresholds and the
        order, and the other half measure each set of two or more, so that the winner's luck is not counted.
        """
        resolved = resolve_view(self.store, view, **settings)
        table = tables.combinations(resolved, maximise)
        return _with_warning(table) if maximise == "area" else _by_kind(table, resolved)

    def overlap(self, view: ViewSource = None, **settings: Any) -> pd.DataFrame:
        """The signal's cells and jets that neither of two detectors picks, only one does, or both do.

        The two are the pair under the dashboard's Compare, or else the first two of `detectors`.
        """
        return _with_warning(tables.overlap(resolve_view(self.store, view, **settings)))

    def curves(self, view: ViewSource = None, **settings: Any) -> pd.DataFrame:
        """The points of each chosen detector's ROC and area-adjusted ROC curves, and of a random score's."""
        return _with_warning(tables.curves(resolve_view(self.store, view, **settings)))

    def differences(
        self, view: ViewSource = None, *, against: str | None = None, **settings: Any
    ) -> pd.DataFrame:
        """The observables, ranked by how much the selection differs from the rest or from a named region.

        `distance` is the share of either histogram that the other does not overlap, from 0 to 1. `shift`
        runs from -1 to 1, and is positive where the selection lies higher.
        """
        return tables.differences(resolve_view(self.store, view, against=against, **settings))

    def excess(self, view: ViewSource = None, *, by: str = "cell", **settings: Any) -> pd.DataFrame:
        """Observed against expected: a hunt's window against its sidebands, or one sample against others.

        by         "cell" of the map, or "kind". "patch" gives the strongest areas of connected cells, each
                   with the `view` that selects its jets. "feature" gives the features that mattered.
        hunt       The name of a stored hunt. It is the newest by default. With none, samples are compared.
        kept       One of that hunt's cuts, such as 0.01. By default it is the most significant.
        observed   A sample, to compare with the `expected` sample or list of samples.
        normalise  False keeps the expected samples' own total weight, so that their rate is compared too.
        across     The number of cells across the map, which is 16 by default.

        `local` is a cell's significance, and `global` allows for the number of cells. Both are NaN where a
        check failed, and `attrs["reason"]` then says why. The view's filters apply, but not its selection.
        """
        return excess_table(resolve_contrast(self.store, view, settings), by)

    def distortion(self, view: ViewSource = None, **settings: Any) -> pd.DataFrame:
        """How well each embedding keeps the EMD, over all pairs of a few hundred of the selected jets.

        The ratio is a pair's distance on the map over its EMD. The columns are the mean of |ratio - 1|, the
        mean ratio, the ratio's relative variance, and the number of jets that were `compared`.
        """
        warn_if_truncated(metric_of(self.store), "the exact distances are not those of whole jets")
        return tables.distortion(resolve_view(self.store, view, **settings))

    def composition(self, view: ViewSource = None, **settings: Any) -> pd.DataFrame:
        """For each sample: its selected `jets` of its `total`, their `weight`, `share` and `efficiency`."""
        return tables.composition(resolve_view(self.store, view, **settings))

    def selection(
        self, view: ViewSource = None, *, columns: Sequence[str] | None = None, **settings: Any
    ) -> pd.DataFrame:
        """The jets that a view selects, indexed by row. A `flat` view adds the columns `flat_score_*`."""
        return tables.selected_jets(resolve_view(self.store, view, **settings), columns)


def _with_warning(table: pd.DataFrame, resolved: ResolvedView | None = None, depth: int = 3) -> pd.DataFrame:
    """Give the view of a table that holds a breadth, so that it warns if its kinds are not standard."""
    own_kinds = resolved.kinds.note if resolved and resolved.kinds.catalogue is None else ""
    for note in filter(None, (table.attrs["note"], own_kinds)):
        warnings.warn(note, JetlensWarning, stacklevel=depth)
    return table


def _by_kind(table: pd.DataFrame, resolved: ResolvedView) -> pd.DataFrame:
    if resolved.kinds.reason:
        raise JetlensError(resolved.kinds.reason)
    return _with_warning(table, resolved, depth=4)
