"""`atlas.plot`: every plot of an atlas as a HoloViews object."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from jetlens.errors import JetlensError
from jetlens.files import refuse_existing, replacing
from jetlens.measures.arguments import ViewSource
from jetlens.measures.excess.contrasts import resolve_contrast
from jetlens.measures.resolved import ResolvedView
from jetlens.plot import maps
from jetlens.plot.chart import Chart, Span
from jetlens.plot.methods.base import shown
from jetlens.plot.methods.detectors import DetectorPlots
from jetlens.plot.methods.distributions import DistributionPlots, two_ends
from jetlens.plot.methods.of_jets import JetPlots
from jetlens.plot.resonance import excess, hunt
from jetlens.plot.resonance.columns import column_chart
from jetlens.search.stored import stored_hunt
from jetlens.view.keywords import ViewSettings, shows_settings
from jetlens.view.validation import one_of

if TYPE_CHECKING:
    import holoviews as hv
    from matplotlib.figure import Figure


class Plots(DetectorPlots, DistributionPlots, JetPlots):
    """The plots of an atlas, as HoloViews objects that show themselves in a notebook.

    Get it as `atlas.plot`. Overlay plots with `*`, lay them out with `+`, restyle them with `.opts`, and
    `save` them. On screen each has hover values and zoom.

    >>> import jetlens as jl
    >>> atlas = jl.Atlas.open("toy")
    >>> len(atlas.plot.roc() + atlas.plot.histogram("mass"))
    2
    """

    @shows_settings
    def map(
        self,
        view: ViewSource = None,
        *,
        colour_by: str | None = None,
        limits: tuple[float | None, float | None] | None = None,
        log: bool | None = None,
        size: tuple[int, int] | None = None,
        **settings: Unpack[ViewSettings],
    ) -> "hv.DynamicMap":
        """Every jet on the map, shaded by Datashader.

        colour_by  "sample", "density" or a column, whose mean is then shown in each pixel.
        limits     The two ends of the colour scale. None leaves an end as it is.
        log        Whether that scale is logarithmic. By default only the density's is.
        size       The frame's width and height in pixels. It is 500 by 500 by default.
        layers     What lies over the jets: any of "cells" and "background" (the signal and the background
                   that `detector` covers), "contours", "labels", "images" (mean jets) and "guide" (mass
                   over pT, and prongs).
        view       A `View`, a saved view's file or a link from the dashboard.
        settings   Changes to the view, such as `embedding`.

        Returns a HoloViews `DynamicMap`, which a live notebook shades again after each zoom.

        >>> import jetlens as jl
        >>> atlas = jl.Atlas.open("toy")
        >>> plot = atlas.plot.map(colour_by="mass", layers=["contours"])
        """
        from jetlens.plot import elements

        if colour_by not in (None, "sample", "density"):
            colour_by = f"column:{self._column(str(colour_by).removeprefix('column:'))}"
        resolved = self._resolve(view, {**settings, "colour_by": colour_by})
        if limits is not None or log is not None:
            if resolved.view.colour_by == "sample":
                raise JetlensError("Samples have no colour scale. Colour by density or by a column.")
            given = dict(zip(("low", "high"), two_ends(limits), strict=True)) if limits is not None else {}
            options = maps.colour_options(resolved.view).but(**given, **({} if log is None else {"log": log}))
            resolved = ResolvedView(self._store, resolved.view.with_section(options))
        whole = maps.map_chart(resolved, size)

        def zoomed(x_range: Span | None, y_range: Span | None) -> Chart:
            if x_range is None or y_range is None:
                return whole
            view = resolved.view.but(window=maps.window_of(*x_range, *y_range))
            return maps.map_chart(ResolvedView(self._store, view), whole.size)

        return elements.following_zoom(zoomed)

    @shows_settings
    def samples(self, view: ViewSource = None, **settings: Unpack[ViewSettings]) -> "hv.Overlay | hv.Layout":
        """A small map of each sample, over all the jets in grey. There is room for 24.

        view      A `View`, a saved view's file or a link from the dashboard.
        settings  Changes to the view, such as `without`.

        Returns a HoloViews `Layout`, or an `Overlay` if there is one sample.

        >>> import jetlens as jl
        >>> atlas = jl.Atlas.open("toy")
        >>> len(atlas.plot.samples(without="1p"))
        3
        """
        charts = maps.sample_charts(self._resolve(view, settings))
        if not charts:
            raise JetlensError("No sample has jets in this part of the map. Remove a filter, or zoom out.")
        return shown(*charts.values())

    def excess(
        self, view: ViewSource = None, *, by: str = "cell", **settings: Any
    ) -> "hv.Overlay | hv.Layout":
        """Observed against expected, for a stored hunt or for two samples.

        by        "cell" of the map, "kind", or a column, in whose bins they are compared.
        view      A `View`, a saved view's file or a link from the dashboard.
        settings  Those of `Atlas.excess`, which choose the hunt or the samples, and of `Atlas.view`.

        Returns a HoloViews `Overlay`, or for a column a `Layout` with the ratio.

        >>> import jetlens as jl
        >>> atlas = jl.Atlas.open("toy")
        >>> plot = atlas.plot.excess(by="mass", observed="2p", expected="1p")
        """
        resolved = resolve_contrast(self._store, view, settings)
        if by in ("cell", "kind"):
            return shown((excess.excess_chart if by == "cell" else excess.excess_kinds_chart)(resolved))
        return shown(column_chart(resolved, self._column(by)))

    def hunt(self, name: str | None = None) -> "hv.Layout":
        """A hunt that is stored in the atlas: its best window's spectra, and the scan over windows.

        name  The hunt's name. By default it is the newest.

        Returns a HoloViews `Layout`. `Atlas.hunt` makes a hunt.

        >>> import jetlens as jl
        >>> try:
        ...     plot = jl.Atlas.open("toy").plot.hunt()
        ... except jl.JetlensError:
        ...     print("Run a hunt on this atlas first.")
        Run a hunt on this atlas first.
        """
        found = stored_hunt(self._store, name)
        return shown(hunt.spectra_chart(found, found.best_window), hunt.scan_chart(found))

    @staticmethod
    def figure(plot: Any) -> "Figure":
        """A plot as a Matplotlib figure in the mplhep style, for you to finish.

        plot  Any of these plots, or an overlay or layout of them.

        Returns a `matplotlib.figure.Figure`, which pyplot does not know of.

        >>> import jetlens as jl
        >>> atlas = jl.Atlas.open("toy")
        >>> atlas.plot.figure(atlas.plot.roc()).axes[0].get_xlabel()
        'Background efficiency'
        """
        from jetlens.plot import export

        return export.figure(plot)

    @staticmethod
    def save(plot: Any, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write the `figure` of a plot to a file.

        plot       Any of these plots, or an overlay or layout of them.
        path       A .pdf, .svg or .png file.
        overwrite  Replace the file if it exists.

        Returns nothing.

        >>> import jetlens as jl
        >>> atlas = jl.Atlas.open("toy")
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     atlas.plot.save(atlas.plot.roc(), f"{folder}/roc.pdf")
        """
        from jetlens.plot import export, style

        path = Path(path).expanduser()
        file_format = path.suffix[1:].lower()
        refuse_existing(path, overwrite)
        one_of(file_format, style.FORMATS, "figure format")
        content = style.render(export.figure(plot), file_format)
        with replacing(path) as temporary:
            temporary.write_bytes(content)
