"""`atlas.plot`: every plot of an atlas as a HoloViews object."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jetlens import queries as q
from jetlens.errors import JetlensError
from jetlens.files import refuse_existing, replacing
from jetlens.measures.arguments import ViewSource
from jetlens.measures.distances import distortion as map_errors
from jetlens.measures.distances import jet_images
from jetlens.measures.distances.metric import metric_of
from jetlens.measures.excess.contrasts import resolve_contrast
from jetlens.plot import comparison, curves, distances, excess, histograms, hunt, jets, kinds, maps, palette
from jetlens.plot.chart import Chart, Span
from jetlens.plot.spectrum import spectrum_chart
from jetlens.plot.titles import covered_jets
from jetlens.search.stored import stored_hunt
from jetlens.store.columns import find
from jetlens.store.store import Store
from jetlens.view.validation import one_of
from jetlens.view.view import DetectorOptions, HistogramOptions, Section

if TYPE_CHECKING:
    import holoviews as hv
    from matplotlib.figure import Figure


class Plots:
    """The plots of an atlas, as HoloViews objects that show themselves in a notebook.

    Overlay them with `*`, lay them out with `+`, restyle them with `.opts` and `save` them. Each method
    takes a `view`, which may be a saved view's file or a link from the dashboard, and any of the settings
    that `Atlas.view` lists, such as `detectors`, `background_efficiency`, `embedding`, `where` or `polygon`.
    """

    def __init__(self, store: Store) -> None:
        self._store = store

    def map(
        self,
        view: ViewSource = None,
        *,
        colour_by: str | None = None,
        size: tuple[int, int] | None = None,
        **settings: Any,
    ) -> "hv.DynamicMap":
        """Every jet on the map, shaded by Datashader, and shaded again after each zoom in a live notebook.

        `colour_by` is "sample", "density" or a column, whose mean is then shown in each pixel. The setting
        `layers` picks from "cells" and "background" (the signal and the background that `detector` covers),
        "contours", "labels", "images" (mean jets) and "guide" (mass over pT, and prongs).
        """
        from jetlens.plot import elements

        if colour_by not in (None, "sample", "density"):
            colour_by = f"column:{self._column(str(colour_by).removeprefix('column:'))}"
        resolved = self._resolve(view, settings | {"colour_by": colour_by})
        whole = maps.map_chart(resolved, size)

        def zoomed(x_range: Span | None, y_range: Span | None) -> Chart:
            if x_range is None or y_range is None:
                return whole
            view = resolved.view.but(window=maps.window_of(*x_range, *y_range))
            return maps.map_chart(q.ResolvedView(self._store, view), whole.size)

        return elements.following_zoom(zoomed)

    def samples(self, view: ViewSource = None, **settings: Any) -> "hv.Overlay | hv.Layout":
        """A small map of each sample, over all the jets in grey. There is room for 24."""
        if not (charts := maps.sample_charts(self._resolve(view, settings))):
            raise JetlensError("No sample has jets in this part of the map. Remove a filter, or zoom out.")
        return _shown(*charts.values())

    def roc(
        self,
        view: ViewSource = None,
        *,
        rejection: bool | None = None,
        bands: bool | None = None,
        **settings: Any,
    ) -> "hv.Overlay":
        """Each detector's ROC curve and working point, beside a random score's.

        `rejection` draws it as the background rejection, on a log axis, against the signal efficiency.
        `bands` adds the 95% interval around each curve.
        """
        return _shown(
            curves.roc_chart(
                self._resolve(view, settings, curves.CurveOptions, rejection=rejection, bands=bands)
            )
        )

    def kinds(
        self, detector: str | None = None, minus: str | None = None, view: ViewSource = None, **settings: Any
    ) -> "hv.Overlay":
        """A detector's signal efficiency in each kind of jet, or how much it exceeds that of `minus`.

        Shapes run down, each beside its mean jet, and sizes run across. Pass `flat="mass"` to see what is
        left once the score cannot gain by cutting on the mass.
        """
        return _shown(kinds.kinds_chart(self._with_kinds(view, settings), detector, minus))

    def breadth(self, view: ViewSource = None, **settings: Any) -> "hv.Overlay":
        """Each detector's breadth against the background efficiency, beside a random score's."""
        return _shown(kinds.breadth_chart(self._with_kinds(view, settings)))

    def area_roc(self, view: ViewSource = None, **settings: Any) -> "hv.Overlay":
        """The share of the signal's cells that each detector covers, against that of the background's."""
        return _shown(curves.area_roc_chart(self._resolve(view, settings)))

    def histogram(
        self,
        column: str,
        view: ViewSource = None,
        *,
        unit_area: bool | None = None,
        log: bool | None = None,
        ratio: bool | None = None,
        passing: bool | None = None,
        **settings: Any,
    ) -> "hv.Overlay | hv.Layout":
        """A weighted histogram of a column, for all jets or for each region against the rest.

        Shapes are scaled to `unit_area` unless that is False. `passing` counts only the jets that pass the
        cut of `detector`. `ratio` adds a panel with the ratio of the shapes, which makes the result a layout.
        """
        options = {"unit_area": unit_area, "log": log, "ratio": ratio, "passing": passing}
        resolved = self._resolve(view, settings, HistogramOptions, **options)
        return _shown(histograms.histogram_chart(resolved, self._column(column)))

    def coverage(
        self, view: ViewSource = None, *, which: str | None = None, **settings: Any
    ) -> "hv.Overlay | hv.Layout":
        """A panel for each detector: its efficiency in each cell, and the edge of the area that it covers.

        `which` jets are counted is "signal", "background" or "unlabelled".
        """
        resolved = self._resolve(view, settings, DetectorOptions, which=which)
        return _shown(*comparison.coverage_charts(resolved))

    def pair(
        self, view: ViewSource = None, *, show: str | None = None, which: str | None = None, **settings: Any
    ) -> "hv.Overlay":
        """Two `detectors` on the map, cell by cell, with the largest blind spots numbered.

        `show` is "coverage" for who covers each cell, "first" or "second" for one's efficiency in it, or
        "difference".
        """
        resolved = self._resolve(view, settings, DetectorOptions, show=show, which=which)
        return _shown(comparison.pair_chart(resolved))

    def scores(self, view: ViewSource = None, *, ranked: bool | None = None, **settings: Any) -> "hv.Overlay":
        """One of two `detectors` against the other: as percentiles or, if `ranked` is False, as scores."""
        return _shown(comparison.scores_chart(self._resolve(view, settings, DetectorOptions, ranked=ranked)))

    def efficiencies(self, view: ViewSource = None, **settings: Any) -> "hv.Overlay":
        """The share of each sample that passes each detector."""
        return _shown(comparison.efficiencies_chart(self._resolve(view, settings)))

    def sculpting(self, view: ViewSource = None, **settings: Any) -> "hv.Overlay":
        """The background's mass spectrum before and after each cut, or that of the column `sculpting`."""
        return _shown(histograms.sculpting_chart(self._resolve(view, settings)))

    def spectrum(
        self, view: ViewSource = None, *, column: str | None = None, **settings: Any
    ) -> "hv.Overlay":
        """Each sample's spectrum before and after the cut of `detector`, by default of mjj or the mass."""
        resolved = self._resolve(view, settings)
        return _shown(spectrum_chart(resolved, self._column(column or resolved.sculpted or "mjj")))

    def excess(
        self, view: ViewSource = None, *, by: str = "cell", **settings: Any
    ) -> "hv.Overlay | hv.Layout":
        """Observed against expected, `by` "cell" of the map, by "kind", or in the bins of a named column.

        `Atlas.excess` lists the settings that choose a hunt, or two samples.
        """
        resolved = resolve_contrast(self._store, view, settings)
        if by in ("cell", "kind"):
            return _shown((excess.excess_chart if by == "cell" else excess.excess_kinds_chart)(resolved))
        return _shown(excess.column_chart(resolved, self._column(by)))

    def hunt(self, name: str | None = None) -> "hv.Layout":
        """A stored hunt, by default the newest: its best window's spectra, and the scan over windows."""
        found = stored_hunt(self._store, name)
        return _shown(hunt.spectra_chart(found, found.best_window), hunt.scan_chart(found))

    def jet(self, row: int, *, axes: int = 2) -> "hv.Overlay":
        """One jet's particles, with this many N-subjettiness `axes` marked, from 0 to 4.

        A particle's area is its share of the pT. Where the atlas has them, its colour is its type and its
        shape is its charge.
        """
        one_of(axes, tuple(range(jet_images.MAX_AXES + 1)), "number of axes")
        return _shown(jets.jet_chart(self._store, row, axes))

    def transport(self, row: int, other: int) -> "hv.Overlay":
        """The cheapest way to move the pT of one jet onto another. Its cost is their EMD."""
        return _shown(jets.transport_chart(self._store, row, other))

    def mean_jet(self, view: ViewSource = None, **settings: Any) -> "hv.Overlay":
        """The average image of the selected jets, or of a few thousand of them."""
        resolved = self._resolve(view, settings)
        average = jet_images.average(self._store, _rows(resolved, 1))
        return _shown(jets.average_chart(self._store, average).but(note=covered_jets(resolved)))

    def distortion(self, view: ViewSource = None, **settings: Any) -> "hv.Layout":
        """How far distances on the maps are from the exact EMD, among a few hundred of the selected jets."""
        resolved, metric = self._resolve(view, settings), metric_of(self._store).name
        found = map_errors.survey(self._store, _rows(resolved, 2))
        title = f"All pairs of {found['rows']:,}, drawn from {covered_jets(resolved)}"
        return _shown(
            distances.ratio_chart(found["maps"], metric).but(title=title),
            distances.trend_chart(found["maps"], metric),
            distances.plane_chart(found["maps"], resolved.index.embedding, metric),
        )

    def distances(self, sample: str, view: ViewSource = None, **settings: Any) -> "hv.Overlay":
        """The exact EMD from the selected jets of each of the largest samples to those of one `sample`."""
        resolved, store = self._resolve(view, settings), self._store
        classes = map_errors.class_distances(store, _rows(resolved, 2))
        sample = find(sample, list(classes["counts"]), "The selection", "sample")
        chart = distances.between_chart(classes, sample, metric_of(store).name, palette.of_samples(store))
        return _shown(chart.but(title=covered_jets(resolved)))

    @staticmethod
    def figure(plot: Any) -> "Figure":
        """Any of these plots, or an overlay or layout of them, as a Matplotlib figure in the mplhep style."""
        from jetlens.plot import export

        return export.figure(plot)

    @staticmethod
    def save(plot: Any, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write the `figure` of a plot to a .pdf, .svg or .png file."""
        from jetlens.plot import export, style

        refuse_existing(path := Path(path).expanduser(), overwrite)
        one_of(file_format := path.suffix[1:].lower(), style.FORMATS, "figure format")
        content = style.render(export.figure(plot), file_format)
        with replacing(path) as temporary:
            temporary.write_bytes(content)

    def _with_kinds(self, view: ViewSource, settings: dict[str, Any]) -> q.ResolvedView:
        resolved = self._resolve(view, settings)
        if resolved.kinds.reason:
            raise JetlensError(resolved.kinds.reason)
        return resolved

    def _column(self, name: str) -> str:
        return find(name, self._store.columns, self._store.name)

    def _resolve(
        self, view: ViewSource, settings: dict[str, Any], section: type[Section] | None = None, **options: Any
    ) -> q.ResolvedView:
        """The view with its settings changed, and those `options` of one of its sections that are given."""
        resolved = q.resolve_view(self._store, view, **settings)
        if section is DetectorOptions and settings.get("detectors"):  # they stand in for a saved pair
            options |= {"first": "", "second": ""}
        if section is None:
            return resolved
        given = {name: value for name, value in options.items() if value is not None}
        changed = resolved.view.with_section(resolved.view.section(section).but(**given))
        return q.ResolvedView(self._store, changed)


def comparison_figures(resolved: q.ResolvedView) -> dict[str, list[Chart]]:
    """The charts of each figure that `jetlens roc` writes, but for those that need labels it lacks."""
    figures = {
        "map": [maps.map_chart(resolved)],
        "coverage": comparison.coverage_charts(resolved),
        "efficiencies": [comparison.efficiencies_chart(resolved)],
    }
    if not resolved.why_no_curves:
        figures = {"curves": curves.all_charts(resolved)} | figures
    if not (resolved.kinds.reason or resolved.why_no_curves):
        figures["kinds"] = [kinds.kinds_chart(resolved, name) for name in resolved.listed]
        figures["breadth"] = [kinds.breadth_chart(resolved)]
    return figures | ({"sculpting": [histograms.sculpting_chart(resolved)]} if resolved.sculpted else {})


def _rows(resolved: q.ResolvedView, fewest: int) -> Any:
    if len(rows := q.rows(resolved.index, resolved.selection)) < fewest:
        raise JetlensError(f"This plot needs at least {fewest}, but the view selects {resolved.describe()}.")
    return rows


def _shown(*charts: Chart) -> Any:
    from jetlens.plot import elements

    return elements.layout(charts)
