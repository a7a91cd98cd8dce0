"""The methods of `atlas.plot` that show how jets are distributed, and what a cut gains."""

from typing import TYPE_CHECKING, Any, Literal, Unpack

from jetlens.errors import JetlensError
from jetlens.measures.arguments import ViewSource
from jetlens.measures.histograms import axis_of, fitted_axis, with_axis
from jetlens.measures.resolved import ResolvedView
from jetlens.plot import curves, histograms, planes
from jetlens.plot.methods.base import PlotsOfStore, shown
from jetlens.view.keywords import ViewSettings, shows_settings
from jetlens.view.settings import Axis
from jetlens.view.view import HistogramOptions, Split

if TYPE_CHECKING:
    import holoviews as hv

Limits = tuple[float, float] | Literal["selection"] | None


class DistributionPlots(PlotsOfStore):
    @shows_settings
    def histogram(
        self,
        column: str,
        view: ViewSource = None,
        *,
        split: Split | None = None,
        stacked: bool | None = None,
        n_bins: int | None = None,
        limits: Limits = None,
        unit_area: bool | None = None,
        log: bool | None = None,
        ratio: bool | None = None,
        passing: bool | None = None,
        before_and_after: bool | None = None,
        **settings: Unpack[ViewSettings],
    ) -> "hv.Overlay | hv.Layout":
        """A weighted histogram of a column, split into parts.

        column            An observable, or a score as `score_NAME`.
        split             "region" shows each region and the rest. The others split the selected jets: by
                          "sample", by "class" into signal and background, or by "cut" into those that pass
                          and fail the view's detector.
        stacked           Stack the parts. By default they are overlaid.
        n_bins            The number of equal bins, up to 200.
        limits            The two ends of the axis, or "selection" to fit it to the selected jets.
        unit_area         False keeps the weighted counts. By default each shape, or the stack, has area 1.
        log               Use a logarithmic vertical axis.
        ratio             Add a panel with each shape over the first or, under a stack, each part's share.
        passing           Count only the jets that pass the cut of the view's detector.
        before_and_after  Show the background alone, before and after that cut.
        view              A `View`, a saved view's file or a link from the dashboard.
        settings          Changes to the view, such as `polygon`.

        Returns a HoloViews `Overlay`, or a `Layout` if it has a ratio.

        >>> import jetlens as jl
        >>> atlas = jl.Atlas.open("toy")
        >>> plot = atlas.plot.histogram("mass", split="class", n_bins=20, limits=(0, 200), ratio=True)
        """
        options = {"unit_area": unit_area, "log": log, "ratio": ratio, "passing": passing, "stacked": stacked}
        if before_and_after is None and split:  # a saved view's would hide the split that is asked for
            before_and_after = False
        resolved = self._resolve(
            view, settings, HistogramOptions, split=split, sculpting=before_and_after, **options
        )
        column = self._column(column)
        return shown(histograms.histogram_chart(_binned(resolved, column, n_bins, limits), column))

    @shows_settings
    def histogram2d(
        self,
        x: str,
        y: str,
        view: ViewSource = None,
        *,
        which: Literal["all", "signal", "background", "unlabelled"] | None = None,
        n_bins: int | tuple[int, int] | None = None,
        x_limits: Limits = None,
        y_limits: Limits = None,
        log: bool | None = None,
        **settings: Unpack[ViewSettings],
    ) -> "hv.Overlay":
        """A weighted histogram of two columns. Jets beyond its axes are left out, and counted in its title.

        x, y                Observables, or scores as `score_NAME`.
        which               "all" jets, or only the "signal", "background" or "unlabelled" ones.
        n_bins              The number of equal bins on each axis, or a pair of numbers.
        x_limits, y_limits  The two ends of an axis, or "selection" to fit it to the selected jets.
        log                 False makes the colour scale linear.
        view                A `View`, a saved view's file or a link from the dashboard.
        settings            Changes to the view. With `plane=(x, y)`, a `polygon` selects in this plane.

        Returns a HoloViews `Overlay`.

        >>> import jetlens as jl
        >>> atlas = jl.Atlas.open("toy")
        >>> plot = atlas.plot.histogram2d("mass", "tau21", which="background", n_bins=30)
        """
        resolved = self._resolve(view, settings, planes.PlaneOptions, which=which, log=log)
        x, y = self._column(x), self._column(y)
        if x == y:
            raise JetlensError("Give two different columns.")
        counts = two_ends(n_bins) if isinstance(n_bins, tuple | list) else (n_bins, n_bins)
        for column, count, limits in zip((x, y), counts, (x_limits, y_limits), strict=True):
            resolved = _binned(resolved, column, count, limits)
        return shown(planes.plane_chart(resolved, x, y))

    @shows_settings
    def lund(
        self, view: ViewSource = None, *, max_jets: int | None = None, **settings: Unpack[ViewSettings]
    ) -> "hv.Overlay | hv.Layout":
        """The mean primary Lund plane of the selected jets, that of the rest, and their ratio.

        max_jets  How many jets of each to average, drawn at random. By default it is 5,000, or 500 in an
                  atlas of over 400,000 jets.
        view      A `View`, a saved view's file or a link from the dashboard.
        settings  Changes to the view, such as `polygon`.

        Returns a HoloViews `Layout` of the three, or with no selection an `Overlay`.

        >>> import jetlens as jl
        >>> atlas = jl.Atlas.open("toy")
        >>> len(atlas.plot.lund(polygon=[(0, 0), (99, 0), (99, 1), (0, 1)], plane="mass,tau21", max_jets=99))
        3
        """
        return shown(*planes.lund_charts(self._resolve(view, settings), most=max_jets))

    @shows_settings
    def sic(
        self, view: ViewSource = None, *, bands: bool | None = None, **settings: Unpack[ViewSettings]
    ) -> "hv.Overlay":
        """Each detector's significance improvement, TPR / sqrt(FPR), against its signal efficiency.

        bands     Add the 95% interval around each curve.
        view      A `View`, a saved view's file or a link from the dashboard.
        settings  Changes to the view, such as `detectors`.

        Returns a HoloViews `Overlay`. A curve ends where fewer than 25 effective background jets pass, and
        the legend gives its maximum, which is the leaderboard's.

        >>> import jetlens as jl
        >>> plot = jl.Atlas.open("toy").plot.sic()
        """
        options = {"sic": True, "rejection": False, "bands": bands}
        return shown(curves.roc_chart(self._resolve(view, settings, curves.CurveOptions, **options)))


def two_ends(given: Any) -> tuple[Any, Any]:
    try:
        first, second = [] if isinstance(given, str) else list(given)
    except (TypeError, ValueError):
        raise JetlensError(f"Give a pair of numbers, such as (50, 200), and not {given!r}.") from None
    return first, second


def _binned(resolved: ResolvedView, column: str, n_bins: int | None, limits: Limits) -> ResolvedView:
    if n_bins is None and limits is None:
        return resolved
    is_fitted = isinstance(limits, str) and limits == "selection"
    axis = (fitted_axis if is_fitted else axis_of)(resolved, column)
    ends = (axis.low, axis.high) if limits is None or is_fitted else two_ends(limits)
    axis = Axis(axis.bins if n_bins is None else n_bins, *ends)
    return ResolvedView(resolved.store, with_axis(resolved.view, column, axis))
