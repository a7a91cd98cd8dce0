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
        """The jets' places on the map of a shipped embedder, such as "euclidean"."""
        if embedder not in self._points:
            self._points[embedder] = shipped_embedder(embedder).embed_clouds(self.clouds)
        return self._points[embedder]

    def table(self, columns: Sequence[str]) -> np.ndarray:
        """The named observables as a float32 matrix."""
        table = self.observables
        missing = [name for name in columns if name not in table]
        if missing:
            raise JetlensError(
                f"This detector needs the observables {', '.join(missing)}, which are missing."
            )
        return table[list(columns)].to_numpy(np.float32)

    def logarithms(self, columns: Sequence[str]) -> np.ndarray:
        """The logarithms of the named observables, with masses in units of the pT. Every one is finite.

        A ratio of taus is undefined for a jet of very few particles, and then counts as 0.
        """
        table = self.table(columns).astype(np.float64)
        table[:, [name.endswith("mass") for name in columns]] /= self.table(["pt"])
        return np.log(np.nan_to_num(table, posinf=0.0).clip(0) + _LEAST_OBSERVABLE)
