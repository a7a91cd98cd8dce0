"""The tables of an atlas that compare its detectors. Each method hands its work to `measures`."""

import warnings
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Unpack

import pandas as pd

from jetlens.atlas.contents import Contents
from jetlens.errors import JetlensError, JetlensWarning
from jetlens.measures.area.blind_spots import blind_spots
from jetlens.measures.area.coverage import curve_points
from jetlens.measures.area.overlap import overlap
from jetlens.measures.arguments import ViewSource, resolve_view
from jetlens.measures.bands import band_table
from jetlens.measures.breadth.by_kind import blind_kinds, difference_by_kind, efficiency_by_kind
from jetlens.measures.breadth.values import breadth_curves
from jetlens.measures.combinations.ranking import combinations
from jetlens.measures.efficiencies import efficiency_against, efficiency_by_sample
from jetlens.measures.leaderboard import leaderboard
from jetlens.measures.learned import learned
from jetlens.measures.paired import paired_differences
from jetlens.measures.resolved import ResolvedView
from jetlens.measures.sculpting import sculpting_table
from jetlens.view.keywords import ViewSettings, shows_settings


class Comparisons(Contents):
    """The part of `Atlas` that compares its detectors."""

    @shows_settings
    def leaderboard(self, view: ViewSource = None, **settings: Unpack[ViewSettings]) -> pd.DataFrame:
        """Give each detector's figures of merit, with the best first.

        view      A view, a saved view's file or a link. Default: all detectors and all jets.
        settings  Changes to the view, which `ViewSettings` lists, such as `background_efficiency` for the
                  working point, `detectors`, `where`, `flat` and `group`.

        Returns a table that is indexed by detector. It is sorted by flat breadth if the atlas has kinds and
        the cuts share a background efficiency, and otherwise by AUC. A number that too few jets support is
        NaN, and the reason names the tightest cut that would do.

        flat_breadth, breadth  The mean signal efficiency over the `kinds` that hold signal of one group, for
                               the score made flat in both masses and for the raw score. `attrs["group"]`
                               names it.
        auc, max_sic           The area under the ROC curve, and the best significance improvement.
        area_auc               The area under the area-adjusted curve. `area_auc_random` is a random score's.
        threshold, tied_share  The cut, and how much passes of the jets that lie exactly on it.
        fpr, tpr               The shares of the selected background and signal that pass.
        area_fpr, area_tpr     The shares of their area on the map that are still covered after the cut.
        sculpting              How much the cut changes the background's mass spectrum, from 0 to 1.
        *_error, *_half        Half the width of a 95% interval, and the value with half as many jets.
        unscored, reason       The number of jets with no score, and why any number is missing.

        >>> import jetlens as jl
        >>> jl.Atlas.open("toy").leaderboard(background_efficiency=0.05)["fpr"].round(6).tolist()
        [0.05, 0.05]
        """
        resolved = resolve_view(self.store, view, **settings)
        return _with_warning(leaderboard(resolved), resolved)

    @shows_settings
    def compare(
        self,
        first: str | None = None,
        second: str | None = None,
        view: ViewSource = None,
        **settings: Unpack[ViewSettings],
    ) -> pd.DataFrame:
        """Say whether one detector is better than another, on the same jets.

        first, second  The detectors. Both cut at the background efficiency of the first.
        view           A view, a saved view's file or a link.
        settings       Changes to the view, which `ViewSettings` lists.

        Returns a row for the AUC, the SIC and each breadth. Each has the `difference`, its 95% interval from
        `low` to `high`, a `p_value`, and the name of the `better` detector if the interval excludes zero.

        >>> import jetlens as jl
        >>> jl.Atlas.open("toy").compare("autoencoder", "isolation_forest").index.tolist()
        ['auc', 'signal_efficiency', 'sic', 'max_sic']
        """
        resolved = resolve_view(self.store, view, **settings)
        return _with_warning(paired_differences(resolved, first, second), resolved)

    @shows_settings
    def efficiency_by_kind(  # type: ignore[misc]  # `detector` is a setting too
        self,
        detector: str | None = None,
        minus: str | None = None,
        view: ViewSource = None,
        **settings: Unpack[ViewSettings],
    ) -> pd.DataFrame:
        """Give the share of one group's signal that a detector keeps, in each kind of jet.

        detector  Default: the view's first.
        minus     A second detector, to get their `difference` on the same jets.
        view      A view, a saved view's file or a link.
        settings  Changes to the view, which `ViewSettings` lists. With `flat=True` a mass cut gains nothing.

        Returns a row for each kind, with its `label`, its signal `jets`, and the `efficiency` with its 95%
        interval from `low` to `high`. A kind is `thin` if it has fewer than 20 signal jets.

        >>> import jetlens as jl
        >>> jl.Atlas.open("probes").efficiency_by_kind("wide", group="dark").attrs["signal"]
        'the dark signal'
        """
        resolved = _with_kinds(resolve_view(self.store, view, **settings))
        if minus is None:
            return _with_warning(efficiency_by_kind(resolved, detector), resolved)
        return _with_warning(difference_by_kind(resolved, detector or resolved.detector, minus), resolved)

    @shows_settings
    def blind_kinds(
        self, view: ViewSource = None, *, limit: int = 5, **settings: Unpack[ViewSettings]
    ) -> pd.DataFrame:
        """List the kinds of one group's signal of which every chosen detector surely loses more than half.

        view      A view, a saved view's file or a link.
        limit     The most kinds to list.
        settings  Changes to the view, which `ViewSettings` lists.

        Returns those kinds, worst first, each with its `label`, the best `detector` and its `efficiency`.

        >>> import jetlens as jl
        >>> len(jl.Atlas.open("probes").blind_kinds(detectors="mass", limit=3))
        3
        """
        resolved = _with_kinds(resolve_view(self.store, view, **settings))
        return _with_warning(blind_kinds(resolved, limit), resolved)

    @shows_settings
    def breadth_curves(self, view: ViewSource = None, **settings: Unpack[ViewSettings]) -> pd.DataFrame:
        """Give each chosen detector's breadth at every background efficiency that the sample supports.

        view      A view, a saved view's file or a link.
        settings  Changes to the view, which `ViewSettings` lists.

        Returns a row for each point of each curve.

        >>> import jetlens as jl
        >>> jl.Atlas.open("probes").breadth_curves(detectors="wide").columns.tolist()
        ['detector', 'threshold', 'fpr', 'breadth']
        """
        resolved = _with_kinds(resolve_view(self.store, view, **settings))
        return _with_warning(breadth_curves(resolved), resolved)

    @shows_settings
    def efficiencies(self, view: ViewSource = None, **settings: Unpack[ViewSettings]) -> pd.DataFrame:
        """Give the weighted share of each sample that passes each detector.

        view      A view, a saved view's file or a link.
        settings  Changes to the view, which `ViewSettings` lists.

        Returns a row for each detector and a column for each sample.

        >>> import jetlens as jl
        >>> jl.Atlas.open("toy").efficiencies().shape
        (2, 4)
        """
        return efficiency_by_sample(resolve_view(self.store, view, **settings))

    @shows_settings
    def efficiency_against(
        self,
        column: str,
        view: ViewSource = None,
        *,
        edges: int | Sequence[float] = 10,
        which: str = "signal",
        **settings: Unpack[ViewSettings],
    ) -> pd.DataFrame:
        """Give each chosen detector's efficiency in bins of any column, such as the true mass.

        column    The column.
        view      A view, a saved view's file or a link.
        edges     The edges of the bins, or a number of bins that each hold as many jets. A column of a few
                  whole numbers gets a bin for each.
        which     "signal", which is that of the view's group, "background" or "unlabelled".
        settings  Changes to the view, which `ViewSettings` lists.

        Returns a row for each detector and bin: its edges `from` and `to`, the column's `mean` there, its
        `jets`, and the `efficiency` with its 95% interval at that threshold, from `low` to `high`.

        >>> import jetlens as jl
        >>> table = jl.Atlas.open("probes").efficiency_against("truth_prongs", detectors="wide")
        >>> table["mean"].tolist()
        [2.0, 3.0, 4.0, 5.0, 6.0]
        """
        return efficiency_against(resolve_view(self.store, view, **settings), column, edges, which)

    @shows_settings
    def sculpting(self, view: ViewSource = None, **settings: Unpack[ViewSettings]) -> pd.DataFrame:
        """Measure how much each detector's cut changes the background's mass spectra, which can fake a bump.

        view      A view, a saved view's file or a link.
        settings  Changes to the view, which `ViewSettings` lists.

        Returns a row for each detector. `sculpting` is the Jensen-Shannon divergence between the passing and
        the failing background in `column`: 0 for the same shape and 1 for no overlap. `sculpting_noise` is
        what a random cut would give. Each further mass has two such columns of its own.

        >>> import jetlens as jl
        >>> jl.Atlas.open("toy").sculpting().attrs["sculpting_in"]
        {'sculpting': 'mass', 'sculpting_softdrop_mass': 'softdrop_mass'}
        """
        return sculpting_table(resolve_view(self.store, view, **settings))

    @shows_settings
    def learned(  # type: ignore[misc]  # `detector` is a setting too
        self,
        detector: str | None = None,
        view: ViewSource = None,
        *,
        observables: Sequence[str] | None = None,
        **settings: Unpack[ViewSettings],
    ) -> pd.DataFrame:
        """Rank the observables by how well a window on each reproduces a detector's cut on the background.

        detector     Default: the view's.
        view         A view, a saved view's file or a link.
        observables  The columns to try. Default: all the observables but the truth.
        settings     Changes to the view, which `ViewSettings` lists.

        Returns a row for each observable, with the best first. Its `agreement` is 0 for a cut that has
        nothing to do with the detector's and 1 for the same cut, on events that the fit has not seen. The
        window runs from `low` to `high`, and keeps what is `outside` if that is set. `attrs["together"]` has
        the cuts on the few observables that together agree best, and `attrs["answer"]` says it in words.

        >>> import jetlens as jl
        >>> table = jl.Atlas.open("probes").learned("mass", observables=["pt", "mass"])
        >>> table["agreement"].round(2)[:1].to_dict()
        {'mass': 1.0}
        """
        return learned(resolve_view(self.store, view, **settings), detector, observables)

    @shows_settings
    def combinations(
        self, view: ViewSource = None, *, maximise: str = "area", **settings: Unpack[ViewSettings]
    ) -> pd.DataFrame:
        """Find the sets of detectors that do best together, within the background efficiency.

        view      A view, a saved view's file or a link.
        maximise  The signal "area" that is covered, the "breadth" or the "flat_breadth". For a breadth, half
                  of the events choose the sets and the other half measure them, so that luck is not counted.
        settings  Changes to the view, which `ViewSettings` lists.

        Returns a row for each set, with the best first. A set keeps a jet that passes any of its `detectors`,
        each at its entry in `thresholds` and `tied_shares`. `scores` names the column that each threshold is
        on. Flat scores are not the stored ones, and `selection(flat=True)` gives them.

        >>> import jetlens as jl
        >>> sorted(jl.Atlas.open("toy").combinations()["scores"], key=len)[-1]
        ('score_autoencoder', 'score_isolation_forest')
        """
        resolved = resolve_view(self.store, view, **settings)
        if maximise in ("breadth", "flat_breadth"):
            return _with_warning(combinations(_with_kinds(resolved), maximise), resolved)
        return _with_warning(combinations(resolved, maximise))

    @shows_settings
    def blind_spots(
        self, view: ViewSource = None, *, limit: int = 5, **settings: Unpack[ViewSettings]
    ) -> pd.DataFrame:
        """List the largest connected areas of signal on the map that none of the chosen detectors covers.

        view      A view, a saved view's file or a link.
        limit     The most spots to list.
        settings  Changes to the view, which `ViewSettings` lists.

        Returns a row for each spot: its `cells`, its `share` of the signal's area, its `signal_jets`, the
        sample that most of those come from, and its position.

        >>> import jetlens as jl
        >>> jl.Atlas.open("toy").blind_spots().columns.tolist()
        ['cells', 'share', 'signal_jets', 'main_sample', 'x', 'y']
        """
        return _with_warning(blind_spots(resolve_view(self.store, view, **settings), limit))

    @shows_settings
    def overlap(self, view: ViewSource = None, **settings: Unpack[ViewSettings]) -> pd.DataFrame:
        """Count the signal that neither of two detectors picks, that only one does, and that both do.

        view      A view, a saved view's file or a link.
        settings  Changes to the view, which `ViewSettings` lists. The two detectors are the pair under the
                  dashboard's Compare, or else the first two of `detectors`.

        Returns those four rows, with the `cells` that are covered, the `jets`, their `weight` and its
        `share`.

        >>> import jetlens as jl
        >>> jl.Atlas.open("toy").overlap().index.tolist()
        ['neither', 'only autoencoder', 'only isolation_forest', 'both']
        """
        return _with_warning(overlap(resolve_view(self.store, view, **settings)))

    @shows_settings
    def curves(self, view: ViewSource = None, **settings: Unpack[ViewSettings]) -> pd.DataFrame:
        """Give the ROC and the area-adjusted ROC curve of each chosen detector, and of a random score.

        view      A view, a saved view's file or a link.
        settings  Changes to the view, which `ViewSettings` lists.

        Returns a row for each point, with its `detector`, `curve`, `threshold`, `fpr` and `tpr`.

        >>> import jetlens as jl
        >>> jl.Atlas.open("toy").curves()["curve"].unique().tolist()
        ['roc', 'area_roc', 'area_baseline']
        """
        resolved = resolve_view(self.store, view, **settings)
        return _with_warning(curve_points(resolved, resolved.selection))

    @shows_settings
    def roc_bands(self, view: ViewSource = None, **settings: Unpack[ViewSettings]) -> pd.DataFrame:
        """Give points of each chosen detector's ROC curve, with the 95% interval of the TPR at each.

        view      A view, a saved view's file or a link.
        settings  Changes to the view, which `ViewSettings` lists.

        Returns a row for each point, from the tightest cut that the sample supports.

        >>> import jetlens as jl
        >>> jl.Atlas.open("toy").roc_bands(detectors="autoencoder").columns.tolist()
        ['detector', 'fpr', 'tpr', 'low', 'high']
        """
        return band_table(resolve_view(self.store, view, **settings))

    @shows_settings
    def report(
        self,
        folder: str | PathLike[str],
        view: ViewSource = None,
        *,
        formats: Sequence[str] = ("pdf",),
        overwrite: bool = False,
        **settings: Unpack[ViewSettings],
    ) -> list[Path]:
        """Write the tables as CSV and the figures that compare the detectors, as `jetlens roc -o` does.

        folder     Where to write. Nothing is written if a name is taken.
        view       A view, a saved view's file or a link.
        formats    Any of "pdf", "svg" and "png". With none, only the tables are written.
        overwrite  Replace files that are there.
        settings   Changes to the view, which `ViewSettings` lists.

        Returns the files. Beside each table, a JSON file holds its settings.

        >>> import tempfile
        >>> import jetlens as jl
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     jl.Atlas.open("toy").report(folder, formats=[])[0].name
        'leaderboard.csv'
        """
        from jetlens.atlas.report import write_report

        resolved = resolve_view(self.store, view, **settings)
        return write_report(resolved, Path(folder).expanduser(), formats, overwrite)


def _with_kinds(resolved: ResolvedView) -> ResolvedView:
    if resolved.kinds.reason:
        raise JetlensError(resolved.kinds.reason)
    return resolved


def _with_warning(table: pd.DataFrame, resolved: ResolvedView | None = None) -> pd.DataFrame:
    """Give the view of a table that holds a breadth, so that it warns if its kinds are not standard."""
    own_kinds = resolved.kinds.note if resolved and not resolved.kinds.is_standard else ""
    for note in filter(None, (table.attrs["note"], own_kinds)):
        warnings.warn(note, JetlensWarning, stacklevel=3)
    return table
