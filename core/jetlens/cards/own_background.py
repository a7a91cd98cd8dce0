"""A user's own background, from an atlas, a file or jets in memory, and what the card says of it."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jetlens.atlas import Atlas
from jetlens.cards import trainings
from jetlens.cards.background import COMPARED, MAX_JETS, background_distance, nearest
from jetlens.cards.measurement import Score
from jetlens.cards.probes import shipped_sets
from jetlens.cards.results import Passing, ProbeSet, YourBackground
from jetlens.cards.running import CannotRun, Training
from jetlens.errors import JetlensError
from jetlens.evaluation.folds import background_or_unlabelled
from jetlens.evaluation.pulls import Labelled
from jetlens.io.read import plan, read, read_chunk
from jetlens.io.source import Source
from jetlens.jets.container import Jets
from jetlens.jets.observables import observables
from jetlens.store.columns import SCORE_PREFIX
from jetlens.store.store import Store, find_atlas

_CHUNK_JETS = 1_000


@dataclass(frozen=True, eq=False)
class Background:
    """At most MAX_JETS background jets: their weights and observables, and their atlas or their `jets`."""

    name: str
    table: pd.DataFrame
    atlas: Store | None = None
    jets: Jets | None = None
    files: tuple[Path, ...] = ()

    @classmethod
    def of(cls, given: Any) -> "Background":
        is_path = isinstance(given, str | os.PathLike)
        if isinstance(given, Atlas):
            return cls.in_atlas(given.store)
        if is_path and find_atlas(given):
            return cls.in_atlas(Store.open(given))
        name = Path(given).name if is_path else "Python"
        jets = given if isinstance(given, Jets) else _some_of(Source(given)) if is_path else read(given)
        jets = jets[_drawn(_labels(jets), name)]
        weights = jets.columns["weight"].to_numpy(float) if "weight" in jets.columns else 1.0
        table = observables(jets)
        files = tuple(Path(each.path) for each in Source(given).files()) if is_path else ()
        return cls(name, table.assign(weight=weights), jets=jets.with_columns(table), files=files)

    @classmethod
    def in_atlas(cls, atlas: Store) -> "Background":
        columns = ["weight", *(name for name in COMPARED if name in atlas.observables)]
        table = atlas.to_pandas(columns, _drawn(atlas.labels, atlas.name))
        return cls(atlas.name, table, atlas, files=(atlas.path,))

    def compared_with(self, measured_on: ProbeSet) -> YourBackground:
        """With every shipped set. The card's own comes first, or the nearest if it is of other jets."""
        sets = shipped_sets()
        distances = {name: background_distance(self.table, self.in_atlas(sets[name]).table) for name in sets}
        closest = nearest(distances)
        first = measured_on.name if measured_on.standard else closest
        about = {"name": self.name, "probes": first, "nearest": closest, "sets": distances}
        return YourBackground.model_validate(distances[first] | about)

    def passing(self, name: str, training: Training, raw: Score, rates: Sequence[float]) -> list[Passing]:
        """The weighted share that passes each raw cut. Raises `CannotRun` if there are no scores for it."""
        scores, weights = self._scores(name, training), self.table["weight"].to_numpy()
        jets = Labelled.read(len(scores), np.zeros(len(scores), bool), weights, None)
        found = []
        for rate in rates:
            if not raw.roc.why_not_at(rate):
                share = trainings.efficiency_among(jets, raw.cut(rate).passing(scores)[None], ~jets.signal)
                found.append(Passing(background_efficiency=rate, yours=share))
        return found

    def _scores(self, name: str, training: Training) -> np.ndarray:
        """A score that came from an atlas or a table is read under the same name. Any other is computed."""
        stored = training.stored_as or name
        if self.atlas and stored in self.atlas.detectors and (training.stored_as or training.run is None):
            scores = self.atlas.column(SCORE_PREFIX + stored)[self.table.index].astype(float)
            is_turned = training.origin["negated"] and not self.atlas.manifest.detectors[stored].negated
            return -scores if is_turned else scores
        if training.run is None:
            raise CannotRun(f"Give your background as an atlas that has the score {stored!r}.")
        if self.atlas is None:
            assert self.jets is not None
            return training.run(self.jets)
        if not self.atlas.has_constituents or self.atlas.truncation:
            raise CannotRun(f"{self.name} does not keep every constituent of its jets.")
        return training.run(self.atlas.jets(self.table.index, self.atlas.observables))


def _labels(jets: Jets) -> np.ndarray:
    if "is_signal" not in jets.columns:
        return np.full(len(jets), -1)
    return jets.columns["is_signal"].astype("Int8").fillna(-1).to_numpy(int)


def _drawn(labels: np.ndarray, name: str) -> np.ndarray:
    rows = np.flatnonzero(background_or_unlabelled(labels))
    if not len(rows):
        raise JetlensError(f"{name} holds only signal, so it has no background to compare with the probes'.")
    return np.sort(np.random.default_rng(0).permutation(rows)[:MAX_JETS])


def _some_of(source: Source) -> Jets:
    """Pieces from all through the files, which may be sorted and far too large to read whole."""
    chunks, parts, found = plan(source, _CHUNK_JETS), [], 0
    for number in np.random.default_rng(0).permutation(len(chunks)):
        jets = read_chunk(chunks[number])[0]
        parts += [jets] if len(jets) else []
        found += int((_labels(jets) < 1).sum())
        if found >= 3 * MAX_JETS:
            break
    return Jets.concatenate(parts) if parts else read(source)
