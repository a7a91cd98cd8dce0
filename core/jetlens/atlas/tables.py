"""The tables of an atlas that describe its jets. Each method hands its work to `measures`."""

from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from jetlens.atlas.comparisons import Comparisons
from jetlens.index.members import select
from jetlens.measures.arguments import ViewSource, resolve_view
from jetlens.measures.distances.distortion import distortion_table
from jetlens.measures.distances.metric import metric_of, warn_if_truncated
from jetlens.measures.distances.neighbours import neighbours
from jetlens.measures.excess.contrasts import resolve_contrast
from jetlens.measures.excess.tables import excess_table
from jetlens.measures.histograms import differences
from jetlens.measures.selected import composition, selected_jets
from jetlens.view.keywords import ViewSettings, shows_settings
from jetlens.view.view import View


class Tables(Comparisons):
    """The part of `Atlas` that measures it."""

    def select(self, polygon: ArrayLike, embedding: str = "euclidean") -> np.ndarray:
        """Find the jets that lie inside a polygon on a map.

        polygon    (m, 2) vertices. A jet on the edge is outside.
        embedding  The map.

        Returns one boolean for each row.

        >>> import jetlens as jl
        >>> jl.Atlas.open("toy").select([(0, -9), (9, 0), (0, 9)]).shape
        (28000,)
        """
        return select(self.store, polygon, embedding)

    def neighbours(self, row: int, k: int = 10) -> tuple[np.ndarray, np.ndarray]:
        """Find the jets that are most like one, by the exact EMD.

        row  The jet.
        k    How many to find.

        Returns their rows and their EMDs, nearest first, with the jet itself left out.

        >>> import jetlens as jl
        >>> rows, emds = jl.Atlas.open("toy").neighbours(0, k=3)
        >>> len(rows), bool(emds[0] <= emds[2])
        (3, True)
        """
        warn_if_truncated(metric_of(self.store), "the neighbours and their EMDs are not those of whole jets")
        return neighbours(self.store, row, k)

    @shows_settings
    def view(self, view: ViewSource = None, **settings: Unpack[ViewSettings]) -> View:
        """Say what to look at: a map, some jets, detectors and a threshold. All tables and plots take one.

        view      A `View`, a file that the dashboard saved, or a link from its address bar. With none, the
                  start is every detector on the first map, at a background efficiency of 10%.
        settings  Changes to it, which `ViewSettings` lists. Every table and plot takes them too.

        Returns a `View` whose names are all in this atlas. A table that is made from it says in
        `attrs["jets"]` which jets it covers, and in `attrs["reason"]` why it is empty or lacks numbers.

        >>> import jetlens as jl
        >>> jl.Atlas.open("toy").view(signal_efficiency=0.5, without="4p").cut.describe()
        '50% signal efficiency'
        """
        return resolve_view(self.store, view, **settings).view

    @shows_settings
    def selection(
        self,
        view: ViewSource = None,
        *,
        columns: Sequence[str] | None = None,
        **settings: Unpack[ViewSettings],
    ) -> pd.DataFrame:
        """List the jets that a view selects.

        view      A view, a saved view's file or a link.
        columns   The columns to read. Default: all.
        settings  Changes to the view, which `ViewSettings` lists.

        Returns those jets, indexed by row. A `flat` view adds the columns `flat_score_*`.

        >>> import jetlens as jl
        >>> heavy = jl.Atlas.open("toy").selection(where="mass > 100", columns=["mass"])
        >>> bool(heavy["mass"].min() > 100)
        True
        """
        return selected_jets(resolve_view(self.store, view, **settings), columns)

    @shows_settings
    def composition(self, view: ViewSource = None, **settings: Unpack[ViewSettings]) -> pd.DataFrame:
        """Count the selected jets of each sample.

        view      A view, a saved view's file or a link.
        settings  Changes to the view, which `ViewSettings` lists.

        Returns a row for each sample: its selected `jets` of its `total`, their `weight`, their `share` of
        all the selected weight, and the `efficiency` of the selection for that sample.

        >>> import jetlens as jl
        >>> jl.Atlas.open("toy").composition(without="4p").index.tolist()
        ['1p', '2p', '3p']
        """
        return composition(resolve_view(self.store, view, **settings))

    @shows_settings
    def differences(
        self, view: ViewSource = None, *, against: str | None = None, **settings: Unpack[ViewSettings]
    ) -> pd.DataFrame:
        """Rank the observables by how much the selection differs from the rest.

        view      A view, a saved view's file or a link.
        against   The name of one of the view's regions, to compare with in place of the rest.
        settings  Changes to the view, which `ViewSettings` lists.

        Returns a row for each observable. `distance` is the share of either histogram that the other does not
        overlap, from 0 to 1. `shift` runs from -1 to 1, and is positive where the selection lies higher.

        >>> import jetlens as jl
        >>> jl.Atlas.open("toy").differences(polygon=[(0, -9), (9, 0), (0, 9)]).columns.tolist()
        ['distance', 'shift']
        """
        return differences(resolve_view(self.store, view, against=against, **settings))

    @shows_settings
    def excess(self, view: ViewSource = None, *, by: str = "cell", **settings: Any) -> pd.DataFrame:
        """Set observed against expected: a hunt's window against its sidebands, or a sample against others.

        view       A view, a saved view's file or a link. Its filters apply, but not its selection.
        by         "cell" of the map, or "kind". "patch" gives the strongest areas of connected cells, each
                   with the `view` that selects its jets. "feature" gives the features that mattered to a hunt
                   or, for samples, each column with the test of its whole `shape` and its strongest `bin`.
        hunt       The name of a stored hunt. It is the newest by default. With none, samples are compared.
        kept       One of that hunt's cuts, such as 0.01. By default it is the most significant.
        observed   A sample, to compare with the `expected` sample or list of samples.
        normalise  False keeps the expected samples' own total weight, so that their rate is compared too.
        across     The number of cells across the map, which is 16 by default.
        settings   Changes to the view, which `ViewSettings` lists.

        Returns a row for each of those. `local` is its significance, and `global` allows for the number of
        rows. Both are NaN where a check failed, and `attrs["reason"]` then says why.

        >>> import jetlens as jl
        >>> bool(jl.Atlas.open("toy").excess(observed="2p", expected="1p")["local"].max() > 5)
        True
        """
        return excess_table(resolve_contrast(self.store, view, settings), by)

    @shows_settings
    def distortion(self, view: ViewSource = None, **settings: Unpack[ViewSettings]) -> pd.DataFrame:
        """Measure how well each embedding keeps the EMD, over all pairs of a few hundred selected jets.

        view      A view, a saved view's file or a link.
        settings  Changes to the view, which `ViewSettings` lists.

        Returns a row for each embedding. The ratio is a pair's distance on the map over its EMD. The columns
        are the mean of |ratio - 1|, the mean ratio, the ratio's relative variance, and the number of jets
        that were `compared`.

        >>> import jetlens as jl
        >>> jl.Atlas.open("toy").distortion().index.tolist()
        ['euclidean']
        """
        warn_if_truncated(metric_of(self.store), "the exact distances are not those of whole jets")
        return distortion_table(resolve_view(self.store, view, **settings))
