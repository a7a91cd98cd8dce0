"""What detectors read from jets, computed once and shared between them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from jetlens.embedding.embedder import Embedder
from jetlens.errors import JetlensError
from jetlens.jets.container import DEFAULT_RADIUS, Jets
from jetlens.jets.observables import observables
from jetlens.jets.preprocess import preprocess

shipped_embedder = cache(Embedder.load)
_LEAST_OBSERVABLE = 1e-3


class JetFeatures:
    """The inputs that a per-jet detector can ask for: jets, clouds, observables and places on a map.

    Whatever you do not give is computed from the jets when it is first needed, and then kept. Several
    detectors that are handed the same `JetFeatures` therefore share that work.

    jets         The `Jets`, or None if the other arguments hold all that the detector reads.
    observables  A DataFrame with a row for each jet, as `jl.observables` gives it.
    points       The jets' places on maps, by the name of the shipped embedder.
    clouds       The jets as `Embedder.preprocess` gives them.

    >>> import jetlens as jl
    >>> jets = jl.Jets.from_padded([[[300, 0, 0], [100, 0.4, 0]]])
    >>> features = jl.detectors.JetFeatures(jets)
    >>> len(features), features.clouds.shape
    (1, (1, 16, 3))
    """

    def __init__(
        self,
        jets: Jets | None,
        observables: pd.DataFrame | None = None,
        points: Mapping[str, np.ndarray] | None = None,
        clouds: np.ndarray | None = None,
    ):
        self._jets = jets
        self._observables = None if observables is None else observables.reset_index(drop=True)
        self._points = dict(points or {})
        self._clouds = clouds

    def __len__(self) -> int:
        given = (self._jets, self._observables, self._clouds, *self._points.values())
        return next(len(part) for part in given if part is not None)

    def __getitem__(self, rows: Any) -> JetFeatures:
        return JetFeatures(
            None if self._jets is None else self._jets[rows],
            None if self._observables is None else self._observables.iloc[rows],
            {name: points[rows] for name, points in self._points.items()},
            None if self._clouds is None else self._clouds[rows],
        )

    @property
    def jets(self) -> Jets:
        """The jets themselves, with their constituents."""
        if self._jets is None:
            raise JetlensError("This detector needs the jets' constituents, and there are only observables.")
        return self._jets

    @property
    def clouds(self) -> np.ndarray:
        """Each jet's 16 hardest constituents, centred and turned as in `Embedder.preprocess`."""
        if self._clouds is None:
            self._clouds = preprocess(self.jets)
        return self._clouds

    @property
    def observables(self) -> pd.DataFrame:
        """The jets' observables, as a DataFrame with a row for each jet."""
        if self._observables is None:
            self._observables = observables(self.jets)
        if self._jets is None:
            return self._observables
        scale = np.nan_to_num(self._jets.radius / DEFAULT_RADIUS, nan=1.0)
        taus = self._observables.columns.intersection(["tau1", "tau2", "tau3", "tau4"])
        return self._observables.assign(**{name: self._observables[name] * scale for name in taus})

    def points(self, embedder: str) -> np.ndarray:
        """The jets' places on a map.

        embedder  The name of a shipped embedder, such as "euclidean".

        Returns an array with a row for each jet.

        >>> import jetlens as jl
        >>> jets = jl.Jets.from_padded([[[300, 0, 0], [100, 0.4, 0]]])
        >>> jl.detectors.JetFeatures(jets).points("euclidean").shape
        (1, 2)
        """
        if embedder not in self._points:
            self._points[embedder] = shipped_embedder(embedder).embed_clouds(self.clouds)
        return self._points[embedder]

    def table(self, columns: Sequence[str]) -> np.ndarray:
        """Some of the jets' observables.

        columns  Their names.

        Returns a float32 matrix with a row for each jet and a column for each name.

        >>> import jetlens as jl
        >>> jets = jl.Jets.from_padded([[[300, 0, 0], [100, 0.4, 0]]])
        >>> jl.detectors.JetFeatures(jets).table(["pt", "n_constituents"]).round().tolist()
        [[400.0, 2.0]]
        """
        table = self.observables
        missing = [name for name in columns if name not in table]
        if missing:
            raise JetlensError(
                f"This detector needs the observables {', '.join(missing)}, which are missing."
            )
        return table[list(columns)].to_numpy(np.float32)

    def logarithms(self, columns: Sequence[str]) -> np.ndarray:
        """The logarithms of some observables, with masses in units of the pT.

        columns  Their names. A ratio of taus is undefined for a jet of very few particles, and counts as 0.

        Returns a matrix with a row for each jet. 0.001 is added before the logarithm, so all are finite.

        >>> import jetlens as jl
        >>> jets = jl.Jets.from_padded([[[300, 0, 0], [100, 0.4, 0]]])
        >>> jl.detectors.JetFeatures(jets).logarithms(["n_constituents"]).round(2).tolist()
        [[0.69]]
        """
        table = self.table(columns).astype(np.float64)
        table[:, [name.endswith("mass") for name in columns]] /= self.table(["pt"])
        return np.log(np.nan_to_num(table, posinf=0.0).clip(0) + _LEAST_OBSERVABLE)
