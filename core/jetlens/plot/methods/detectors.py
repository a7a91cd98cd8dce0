"""The methods of `atlas.plot` that compare detectors."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Unpack

from jetlens.errors import JetlensError
from jetlens.measures.arguments import ViewSource
from jetlens.measures.resolved import ResolvedView
from jetlens.plot import comparison, curves, kinds
from jetlens.plot.methods.base import PlotsOfStore, shown
from jetlens.plot.resonance.spectrum import spectrum_chart
from jetlens.view.keywords import ViewSettings, shows_settings
from jetlens.view.view import DetectorOptions

if TYPE_CHECKING:
    import holoviews as hv


class DetectorPlots(PlotsOfStore):
    @shows_settings
    def roc(
        self,
        view: ViewSource = None,
        *,
        rejection: bool | None = None,
        bands: bool | None = None,
        **settings: Unpack[ViewSettings],
    ) -> "hv.Overlay":
        """Each detector's ROC curve and working point, beside a random score's.

        rejection  Draw the background rejection, on a log axis, against the signal efficiency.
        bands      Add the 95% interval around each curve.
        view       A `View`, a saved view's file or a link from the dashboard.
        settings   Changes to the view, such as `detectors`.

        Returns a HoloViews `Overlay`. Each curve's label holds its AUC, and a selection has dashed curves.

        >>> import jetlens as jl
        >>> atlas = jl.Atlas.open("toy")
        >>> plot = atlas.plot.roc(rejection=True, detectors="autoencoder")
        """
        return shown(
            curves.roc_chart(
                self._resolve(
                    view, settings, curves.CurveOptions, rejection=rejection, sic=False, bands=bands
                )
            )
        )

    @shows_settings
    def area_roc(self, view: ViewSource = None, **settings: Unpack[ViewSettings]) -> "hv.Overlay":
        """The share of the signal's cells that each detector covers, against that of the background's.

        view      A `View`, a saved view's file or a link from the dashboard.
        settings  Changes to the view, such as `bins`.

        Returns a HoloViews `Overlay`. Each curve's label holds its area AUC.

        >>> import jetlens as jl
        >>> atlas = jl.Atlas.open("toy")
        >>> plot = atlas.plot.area_roc(bins=32)
        """
        return shown(curves.area_roc_chart(self._resolve(view, settings)))

    @shows_settings
    def kinds(  # type: ignore[misc]  # `detector` is a setting too
        self,
        detector: str | None = None,
        minus: str | None = None,
        view: ViewSource = None,
        **settings: Unpack[ViewSettings],
    ) -> "hv.Overlay":
        """A detector's signal efficiency in each kind of jet, with shapes running down and sizes across.

        detector  By default it is the view's.
        minus     A second detector, whose efficiencies are subtracted.
        view      A `View`, a saved view's file or a link from the dashboard.
        settings  Changes to the view, such as `flat`.

        Returns a HoloViews `Overlay`.

        >>> import jetlens as jl
        >>> atlas = jl.Atlas.open("jets")
        >>> plot = atlas.plot.kinds("xgboost", minus="mlp")
        """
        return shown(kinds.kinds_chart(self._with_kinds(view, settings), detector, minus))

    @shows_settings
    def breadth(self, view: ViewSource = None, **settings: Unpack[ViewSettings]) -> "hv.Overlay":
        """Each detector's breadth against the background efficiency, beside a random score's.

        view      A `View`, a saved view's file or a link from the dashboard.
        settings  Changes to the view, such as `flat`.

        Returns a HoloViews `Overlay`.

        >>> import jetlens as jl
        >>> atlas = jl.Atlas.open("toy")
        >>> plot = atlas.plot.breadth(detectors="autoencoder", kinds="sample")
        """
        return shown(kinds.breadth_chart(self._with_kinds(view, settings)))

    @shows_settings
    def coverage(
        self, view: ViewSource = None, *, which: str | None = None, **settings: Unpack[ViewSettings]
    ) -> "hv.Overlay | hv.Layout":
        """A panel for each detector: its efficiency in each cell, and the edge of the area that it covers.

        which     The jets that are counted: "signal", "background" or "unlabelled".
        view      A `View`, a saved view's file or a link from the dashboard.
        settings  Changes to the view, such as `detectors`.

        Returns a HoloViews `Layout`, or an `Overlay` if there is one detector.

        >>> import jetlens as jl
        >>> atlas = jl.Atlas.open("toy")
        >>> len(atlas.plot.coverage(which="background"))
        2
        """
        resolved = self._resolve(view, settings, DetectorOptions, which=which)
        return shown(*comparison.coverage_charts(resolved))

    @shows_settings
    def pair(
        self,
        view: ViewSource = None,
        *,
        show: str | None = None,
        which: str | None = None,
        **settings: Unpack[ViewSettings],
    ) -> "hv.Overlay":
        """Two detectors on the map, cell by cell, with the largest blind spots numbered.

        show      "coverage" for who covers each cell, "first" or "second" for one's efficiency in it, or
                  "difference".
        which     The jets that are counted: "signal", "background" or "unlabelled".
        view      A `View`, a saved view's file or a link from the dashboard.
        settings  Changes to the view, such as `detectors`.

        Returns a HoloViews `Overlay`.

        >>> import jetlens as jl
        >>> atlas = jl.Atlas.open("toy")
        >>> plot = atlas.plot.pair(show="difference", detectors=["autoencoder", "isolation_forest"])
        """
        resolved = self._resolve(view, settings, DetectorOptions, show=show, which=which)
        return shown(comparison.pair_chart(resolved))

    @shows_settings
    def scores(
        self, view: ViewSource = None, *, ranked: bool | None = None, **settings: Unpack[ViewSettings]
    ) -> "hv.Overlay":
        """One detector's score against another's.

        ranked    False shows the scores themselves. By default they are percentiles.
        view      A `View`, a saved view's file or a link from the dashboard.
        settings  Changes to the view, such as `detectors`.

        Returns a HoloViews `Overlay`.

        >>> import jetlens as jl
        >>> atlas = jl.Atlas.open("toy")
        >>> plot = atlas.plot.scores(detectors=["autoencoder", "isolation_forest"])
        """
        return shown(comparison.scores_chart(self._resolve(view, settings, DetectorOptions, ranked=ranked)))

    @shows_settings
    def efficiencies(self, view: ViewSource = None, **settings: Unpack[ViewSettings]) -> "hv.Overlay":
        """The share of each sample that passes each detector.

        view      A `View`, a saved view's file or a link from the dashboard.
        settings  Changes to the view, such as `background_efficiency`.

        Returns a HoloViews `Overlay`.

        >>> import jetlens as jl
        >>> atlas = jl.Atlas.open("toy")
        >>> plot = atlas.plot.efficiencies(background_efficiency=0.05)
        """
        return shown(comparison.efficiencies_chart(self._resolve(view, settings)))

    @shows_settings
    def efficiency_against(
        self,
        column: str,
        view: ViewSource = None,
        *,
        edges: int | Sequence[float] = 10,
        which: str = "signal",
        **settings: Unpack[ViewSettings],
    ) -> "hv.Overlay":
        """Each detector's efficiency in bins of a column, with its 95% intervals.

        column    Any column of numbers.
        edges     The number of bins, or their edges.
        which     The jets that are counted: "signal", "background" or "unlabelled".
        view      A `View`, a saved view's file or a link from the dashboard.
        settings  Changes to the view, such as `detectors`.

        Returns a HoloViews `Overlay`.

        >>> import jetlens as jl
        >>> atlas = jl.Atlas.open("toy")
        >>> plot = atlas.plot.efficiency_against("tau21", edges=5, which="background")
        """
        return shown(comparison.against_chart(self._resolve(view, settings), column, edges, which))

    @shows_settings
    def sculpting(
        self, view: ViewSource = None, **settings: Unpack[ViewSettings]
    ) -> "hv.Overlay | hv.Layout":
        """The shape of the background's mass before and after each detector's cut.

        view      A `View`, a saved view's file or a link from the dashboard.
        settings  Changes to the view, such as `sculpting`.

        Returns a HoloViews `Layout` with a panel for each mass, or an `Overlay` if there is one column. Each
        label holds the Jensen-Shannon divergence of the two shapes.

        >>> import jetlens as jl
        >>> atlas = jl.Atlas.open("toy")
        >>> plot = atlas.plot.sculpting(sculpting="pt")
        """
        return shown(*comparison.sculpting_charts(self._resolve(view, settings)))

    @shows_settings
    def spectrum(
        self, view: ViewSource = None, *, column: str | None = None, **settings: Unpack[ViewSettings]
    ) -> "hv.Overlay":
        """Each sample's spectrum before and after one detector's cut.

        column    By default it is `mjj`, or else the jet mass.
        view      A `View`, a saved view's file or a link from the dashboard.
        settings  Changes to the view, such as `detectors`.

        Returns a HoloViews `Overlay`.

        >>> import jetlens as jl
        >>> atlas = jl.Atlas.open("toy")
        >>> plot = atlas.plot.spectrum(detectors="autoencoder")
        """
        resolved = self._resolve(view, settings)
        return shown(spectrum_chart(resolved, self._column(column or resolved.sculpted or "mjj")))

    def _with_kinds(self, view: ViewSource, settings: Mapping[str, Any]) -> ResolvedView:
        resolved = self._resolve(view, settings)
        if resolved.kinds.reason:
            raise JetlensError(resolved.kinds.reason)
        return resolved
