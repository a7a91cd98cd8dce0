"""A user's own background, from an atlas, a file or jets in memory, and what the card says of it."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jetlens.atlas import Atlas
from jetlens.cards.background import COMPARED, MAX_JETS, background_distance
from jetlens.errors import JetlensError
from jetlens.evaluation.pulls import Labelled
from jetlens.io.read import plan, read, read_chunk
from jetlens.io.source import Source
from jetlens.jets.container import Jets
from jetlens.jets.observables import observables
from jetlens.store.store import Store, find_atlas

_CHUNK_JETS = 1_000


@dataclass(frozen=True, eq=False)
class Background:
    """At most MAX_JETS background jets: their weights and observables, and their atlas or their `jets`."""

    name: str
    table: pd.DataFrame
    atlas: Store | None = None
    jets: Jets | None = None

    @classmethod
    def of(cls, given: Any) -> "Background":
        is_path = isinstance(given, str | os.PathLike)
        if isinstance(given, Atlas) or (is_path and find_atlas(given)):
            atlas = given.store if isinstance(given, Atlas) else Store.open(given)
            columns = ["weight", *(name for name in COMPARED if name in atlas.observables)]
            return cls(atlas.name, atlas.to_pandas(columns, _drawn(atlas.labels, atlas.name)), atlas)
        name = Path(given).name if is_path else "Python"
        jets = given if isinstance(given, Jets) else _some_of(Source(given)) if is_path else read(given)
        jets = jets[_drawn(_labels(jets), name)]
        weights = jets.columns["weight"].to_numpy(float) if "weight" in jets.columns else 1.0
        table = observables(jets)
        return cls(name, table.assign(weight=weights), jets=jets.with_columns(table))

    def compared_with(self, probes: Store) -> dict[str, Any]:
        return {"name": self.name} | background_distance(self.table, Background.of(probes).table)

    def whole_jets(self) -> Jets:
        """The jets for a detector to score, with their observables."""
        if self.atlas is None:
            assert self.jets is not None
            return self.jets
        if self.atlas.truncation:
            raise JetlensError(f"{self.name} keeps only {self.atlas.truncation} constituents of a jet.")
        return self.atlas.jets(self.table.index, self.atlas.observables)

    def passing(self, scores: np.ndarray, threshold: float) -> dict[str, float]:
        """The weighted share that passes a threshold, with its standard error."""
        jets = Labelled.read(len(scores), np.zeros(len(scores), bool), self.table["weight"].to_numpy(), None)
        passes = scores >= threshold
        return {
            "efficiency": float(jets.shares(~jets.signal) @ passes),
            "efficiency_error": jets.error(jets.mean_pulls(passes, ~jets.signal)),
        }


def _labels(jets: Jets) -> np.ndarray:
    if "is_signal" not in jets.columns:
        return np.full(len(jets), -1)
    return jets.columns["is_signal"].astype("Int8").fillna(-1).to_numpy(int)


def _drawn(labels: np.ndarray, name: str) -> np.ndarray:
    """Rows of the background or, if nothing is labelled as that, of the unlabelled jets."""
    rows = np.flatnonzero(labels == 0 if (labels == 0).any() else labels < 0)
    if not len(rows):
        raise JetlensError(f"{name} holds only signal, so it has no background to compare with the probes'.")
    return np.sort(np.random.default_rng(0).permutation(rows)[:MAX_JETS])


def _some_of(source: Source) -> Jets:
    """Pieces from all through the files, which may be sorted and far too large to read whole."""
    chunks, parts, found = plan(source, _CHUNK_JETS), [], 0
    for number in np.random.default_rng(0).permutation(len(chunks)):
        jets = read_chunk(chunks[number])[0]
        parts += [jets] if len(jets) else []
        if (found := found + int((_labels(jets) < 1).sum())) >= 3 * MAX_JETS:
            break
    return Jets.concatenate(parts) if parts else read(source)
