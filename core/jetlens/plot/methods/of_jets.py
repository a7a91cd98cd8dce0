"""The methods of `atlas.plot` that show jets and the distances between them."""

from typing import TYPE_CHECKING, Any, Unpack

from jetlens.errors import JetlensError
from jetlens.index.members import rows
from jetlens.measures.arguments import ViewSource
from jetlens.measures.distances import distortion as map_errors
from jetlens.measures.distances import jet_images
from jetlens.measures.distances.metric import metric_of
from jetlens.measures.resolved import ResolvedView
from jetlens.plot import distances, jets, palette
from jetlens.plot.methods.base import PlotsOfStore, shown
from jetlens.plot.titles import covered_jets
from jetlens.store.columns import find
from jetlens.view.keywords import ViewSettings, shows_settings
from jetlens.view.validation import one_of

if TYPE_CHECKING:
    import holoviews as hv


class JetPlots(PlotsOfStore):
    def jet(self, row: int, *, axes: int = 2) -> "hv.Overlay":
        """One jet's particles, with their area by pT and, if stored, colour by type and shape by charge.

        row   The jet's row in the atlas.
        axes  How many N-subjettiness axes to mark, from 0 to 4.

        Returns a HoloViews `Overlay`.

        >>> import jetlens as jl
        >>> atlas = jl.Atlas.open("toy")
        >>> plot = atlas.plot.jet(0, axes=3)
        """
        one_of(axes, tuple(range(jet_images.MAX_AXES + 1)), "number of axes")
        return shown(jets.jet_chart(self._store, row, axes))

    def transport(self, row: int, other: int) -> "hv.Overlay":
        """The cheapest way to move the pT of one jet onto another. Its cost is their EMD.

        row    The first jet's row in the atlas.
        other  The second jet's row.

        Returns a HoloViews `Overlay`, with a line for each move.

        >>> import jetlens as jl
        >>> atlas = jl.Atlas.open("toy")
        >>> plot = atlas.plot.transport(0, 1)
        """
        return shown(jets.transport_chart(self._store, row, other))

    @shows_settings
    def mean_jet(self, view: ViewSource = None, **settings: Unpack[ViewSettings]) -> "hv.Overlay":
        """The average image of the selected jets, or of a few thousand of them.

        view      A `View`, a saved view's file or a link from the dashboard.
        settings  Changes to the view, such as `polygon`.

        Returns a HoloViews `Overlay`.

        >>> import jetlens as jl
        >>> atlas = jl.Atlas.open("toy")
        >>> plot = atlas.plot.mean_jet(where="tau21 < 0.1")
        """
        resolved = self._resolve(view, settings)
        average = jet_images.average(self._store, _rows(resolved, 1))
        return shown(jets.average_chart(self._store, average).but(note=covered_jets(resolved)))

    @shows_settings
    def distortion(self, view: ViewSource = None, **settings: Unpack[ViewSettings]) -> "hv.Layout":
        """How far distances on the maps are from the exact EMD, among a few hundred of the selected jets.

        view      A `View`, a saved view's file or a link from the dashboard.
        settings  Changes to the view, such as `polygon`.

        Returns a HoloViews `Layout` of the ratio of the two distances, its trend, and one against the
        other.

        >>> import jetlens as jl
        >>> atlas = jl.Atlas.open("toy")
        >>> len(atlas.plot.distortion(where="tau21 < 0.02"))
        3
        """
        resolved, metric = self._resolve(view, settings), metric_of(self._store).name
        found = map_errors.survey(self._store, _rows(resolved, 2))
        title = f"All pairs of {found['rows']:,}, drawn from {covered_jets(resolved)}"
        return shown(
            distances.ratio_chart(found["maps"], metric).but(title=title),
            distances.trend_chart(found["maps"], metric),
            distances.plane_chart(found["maps"], resolved.index.embedding, metric),
        )

    @shows_settings
    def distances(
        self, sample: str, view: ViewSource = None, **settings: Unpack[ViewSettings]
    ) -> "hv.Overlay":
        """The exact EMD from the selected jets of each of the largest samples to those of one.

        sample    The sample that distances are taken to.
        view      A `View`, a saved view's file or a link from the dashboard.
        settings  Changes to the view, such as `polygon`.

        Returns a HoloViews `Overlay`.

        >>> import jetlens as jl
        >>> atlas = jl.Atlas.open("toy")
        >>> plot = atlas.plot.distances("2p", where="tau21 < 0.02")
        """
        resolved, store = self._resolve(view, settings), self._store
        classes = map_errors.class_distances(store, _rows(resolved, 2))
        sample = find(sample, list(classes["counts"]), "The selection", "sample")
        chart = distances.between_chart(classes, sample, metric_of(store).name, palette.of_samples(store))
        return shown(chart.but(title=covered_jets(resolved)))


def _rows(resolved: ResolvedView, fewest: int) -> Any:
    selected = rows(resolved.index, resolved.selection)
    if len(selected) < fewest:
        raise JetlensError(f"This plot needs at least {fewest}, but the view selects {resolved.describe()}.")
    return selected
