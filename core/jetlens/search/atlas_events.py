"""An atlas's jets as the events of a hunt."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from jetlens.errors import JetlensError, JetlensWarning
from jetlens.io.containers.base import folded
from jetlens.io.vocabulary import is_bookkeeping, is_label
from jetlens.jets.observables import LABELS
from jetlens.search.dijets import dijet_features
from jetlens.search.events import MASS_NAMES, Events, passing
from jetlens.search.features import (
    DELTA_ETA,
    LHCO,
    MADE,
    SIDES,
    can_make_features,
    expanded,
    features_of_rows,
)
from jetlens.search.stored import hunt_names
from jetlens.store.columns import DISTORTION_PREFIX, SCORE_PREFIX
from jetlens.store.store import Store
from jetlens.view.filters import HEAVIER, Filter, typed_mask
from jetlens.view.validation import one_of

SCORED_JETS = ("either", "both", "heavier", "lighter")
_KINEMATICS = ("pt", "eta", "phi", "mass")
_ROUNDING = 2e-3  # of the values in a compact atlas


@dataclass(frozen=True, eq=False)
class AtlasEvents:
    """`rows` has a line for each event: the atlas's row of its one jet, or of its heavier and lighter jet.

    `mass` is the resonant column. If the atlas lacks it, it is the dijet mass of those two jets.
    """

    store: Store
    rows: np.ndarray
    mass: str

    @classmethod
    def of(cls, store: Store, mass: str | None = None) -> "AtlasEvents":
        """If the mass differs between the jets of an event, as a jet's own does, each jet stands alone."""
        if mass is None or folded(mass) in MASS_NAMES:
            mass = next((name for name in store.observables if folded(name) in MASS_NAMES), None)
        else:
            mass = store.find(mass, [*store.observables, *_own_coordinates(store)])
        pairs, lone = _pairs(store)
        if mass is None and not (len(pairs) and set(_KINEMATICS) <= set(store.observables)):
            raise JetlensError(
                f"{store.name} has no column mjj, and no events of two jets to work it out from. Name the "
                f"resonant column with --mass, from: {', '.join(store.observables) or 'none'}."
            )
        if mass is not None and not (len(pairs) and _is_shared(store.column(mass)[pairs])):
            return cls(store, np.arange(len(store))[:, None], mass)
        if lone:
            message = f"{store.name}: left out {lone:,} events with one jet."
            warnings.warn(message, JetlensWarning, stacklevel=2)
        return cls(store, pairs, mass or "mjj")

    @property
    def has_two_jets(self) -> bool:
        return self.rows.shape[1] == 2

    @cached_property
    def masses(self) -> np.ndarray:
        return self._values(self.mass)[:, 0] if self.mass in self.store.columns else self._dijet_masses

    @property
    def unit(self) -> str:
        """A column that came with the input may be in any unit, unless it agrees with the jets' own mass."""
        if self.has_two_jets and set(_KINEMATICS) <= set(self.store.observables):
            return "GeV" if np.isclose(self.masses, self._dijet_masses, rtol=0.3).mean() > 0.5 else ""
        return "GeV" if "[GeV]" in LABELS.get(self.mass, "") else ""

    @cached_property
    def _dijet_masses(self) -> np.ndarray:
        pt, eta, phi, mass = map(self._values, _KINEMATICS)
        unused = np.ones_like(pt)  # in the place of tau1 and tau2
        jets = np.stack([pt * np.cos(phi), pt * np.sin(phi), pt * np.sinh(eta), mass, unused, unused], axis=2)
        return dijet_features(jets[:, 0], jets[:, 1])["mjj"].to_numpy()

    def events(
        self, features: Sequence[str], samples: Sequence[str] = (), cuts: Sequence[str] = ()
    ) -> Events:
        """The events of these samples whose jets all pass the cuts. Their `ids` are places in `rows`."""
        store = self.store
        features = expanded(features, store.columns)
        table = pd.DataFrame({name: values for each in features for name, values in self._feature(each)})
        kept = self._passing(samples, cuts)
        if not kept.any():
            raise JetlensError(f"No event of {store.name} is left. Loosen --where, or name other samples.")
        labels = store.labels[self.rows].max(axis=1)
        if (labels[kept] < 0).any() and (labels[kept] == 0).any() and not samples:
            message = (
                f"{store.name} has both unlabelled events and labelled background, and all are searched "
                "together. If one is data and the other simulation, choose with --sample."
            )
            warnings.warn(message, JetlensWarning, stacklevel=2)
        ids, weights = np.arange(len(labels)), self._values("weight")[:, 0]
        return Events(self.masses, table, labels, ids, weights, self.mass, self.unit)[kept]

    def _passing(self, samples: Sequence[str], cuts: Sequence[str]) -> np.ndarray:
        """A cut on `DELTA_ETA` is one on the event, and any other on each of its jets."""
        store, kept, of_jets = self.store, np.ones(len(self.rows), bool), []
        for text in cuts:
            cut = Filter.parse(text)
            if set(cut.columns) == {DELTA_ETA} and DELTA_ETA not in store.columns:
                kept &= passing(cut, lambda column: self._feature(column)[0][1])
                continue
            of_jets.append(text)
            for column in cut.spelt_for(store).columns:
                self._refuse_a_hunts_score(column, "this --where")
        return kept & typed_mask(store, samples, of_jets)[self.rows].all(axis=1)

    def usual_features(self, of_jets: Sequence[str]) -> list[str]:
        """For two jets they are `of_jets`, or else `LHCO`. Otherwise they are the observables of a jet."""
        observables = self.store.observables
        if self.has_two_jets and can_make_features(self.store):
            return list(of_jets)
        if self.has_two_jets and {"mass", "tau21"} <= set(observables):
            return list(LHCO)
        others = (name for name in observables if name not in (self.mass, HEAVIER))
        usual = [name for name in others if not (is_bookkeeping(name) or name.startswith(DISTORTION_PREFIX))]
        # A table's columns that serve as a map are stored under the map's name, and some under their own too.
        for name in _own_coordinates(self.store):
            values = self._values(name)
            known = (self._values(each) for each in (*usual, self.mass) if each in self.store.columns)
            if not any(np.allclose(values, each, rtol=_ROUNDING, atol=0) for each in known):
                usual.append(name)
        return usual

    def scores(self, detector: str, jet: str = "either") -> np.ndarray:
        """A detector's score for each event. `jet` says which of two must pass a cut for the event to."""
        one_of(jet, SCORED_JETS, "jet")
        name = self.store.find(detector.removeprefix(SCORE_PREFIX), self.store.detectors, "detector")
        self._refuse_a_hunts_score(SCORE_PREFIX + name, "--score to train again")
        values = self._values(SCORE_PREFIX + name)
        if jet in ("either", "both"):
            return (np.fmax if jet == "either" else np.minimum).reduce(values, axis=1)
        return values[:, 0 if jet == "heavier" else -1]

    def _refuse_a_hunts_score(self, column: str, option: str) -> None:
        if column in (SCORE_PREFIX + name for name in hunt_names(self.store)):
            raise JetlensError(
                f"{column} is the score of a hunt, which was trained on these events to favour its own "
                f"window. Leave out {option}."
            )

    def samples_of(self, events: Events) -> list[str]:
        """The samples that some of these events come from."""
        return [
            self.store.samples[code] for code in np.unique(self.store.sample_codes[self.rows[events.ids]])
        ]

    def numbers_of(self, events: Events) -> np.ndarray:
        """The atlas's own event number for each of these events, or else the row of its first jet."""
        rows = self.rows[events.ids, 0]
        return self.store.column("event")[rows] if "event" in self.store.columns else rows

    def for_jets(self, values: np.ndarray) -> np.ndarray:
        """A value for each event, or for each of its jets, as a column of the atlas. Other jets get NaN."""
        column = np.full(len(self.store), np.nan)
        column[self.rows] = np.reshape(values, (len(self.rows), -1))
        return column

    def missing_columns(self) -> dict[str, np.ndarray]:
        """What the dashboard needs of these events, and the atlas does not have yet."""
        wanted = {self.mass: self.masses}
        if self.has_two_jets:
            wanted[HEAVIER] = np.tile([1.0, 0.0], (len(self.rows), 1))
        return {name: self.for_jets(each) for name, each in wanted.items() if name not in self.store.columns}

    def _feature(self, name: str) -> list[tuple[str, np.ndarray]]:
        """A column of the jets gives one feature for each of them, unless a suffix picks one."""
        store = self.store
        scores = (SCORE_PREFIX + each for each in store.detectors if each not in hunt_names(store))
        known = [*store.observables, *scores, *_coordinates(store)]
        known += MADE if can_make_features(store) else ()
        if name == self.mass or is_label(name):
            raise JetlensError(f"{name!r} is the resonant mass or a truth label, so it is no feature.")
        if self.has_two_jets and name not in known:
            column, _, side = name.rpartition("_")
            if name == "delta_m":
                return [(name, self._values("mass") @ [1, -1])]
            if name == DELTA_ETA:
                return [(name, np.abs(self._values(store.find("eta", known)) @ [1, -1]))]
            if side in SIDES:
                values = self._values(store.find("mass" if column == "m" else column, known))
                # A jet of few particles has no such ratio. The LHC Olympics studies and files here give it 0.
                values = np.nan_to_num(values) if column in ("tau21", "tau32", "tau43") else values
                return [(name, values[:, SIDES.index(side)])]
        name = store.find(name, known)
        values = self._values(name)
        if _is_shared(values):
            return [(name, values[:, 0])]
        return [found for side in SIDES for found in self._feature(f"{name}_{side}")]

    def _values(self, column: str) -> np.ndarray:
        if column in MADE and column not in self.store.columns:
            return self._made[column].to_numpy(float).reshape(self.rows.shape)
        return self.store.column(column)[self.rows].astype(float)

    @cached_property
    def _made(self) -> pd.DataFrame:
        return features_of_rows(self.store, self.rows.ravel())


def _coordinates(store: Store) -> list[str]:
    return [name for info in store.embeddings.values() for name in info.columns if name in store.columns]


def _own_coordinates(store: Store) -> list[str]:
    """Those of the maps that the user brought, and that no model of the atlas made."""
    made = {name for info in store.embeddings.values() if info.model for name in info.columns}
    return [name for name in _coordinates(store) if name not in made]


def _pairs(store: Store) -> tuple[np.ndarray, int]:
    """The rows of each event's two leading jets, heavier first, and the number of events with one jet."""
    events = store.events()
    hardness = store.column("pt") if "pt" in store.observables else np.zeros(len(store))
    order = np.lexsort((-hardness, events))
    sizes = np.bincount(events)
    first = (np.cumsum(sizes) - sizes)[sizes > 1]
    pairs = order[first[:, None] + [0, 1]]
    by = next((name for name in (HEAVIER, "mass") if name in store.observables), None)
    if by:
        values = store.column(by)[pairs]
        pairs = np.where((values[:, 0] < values[:, 1])[:, None], pairs[:, ::-1], pairs)
    return pairs, int(np.sum(sizes == 1))


def _is_shared(values: np.ndarray) -> bool:
    """Whether the jets of every event have the same value."""
    return np.array_equal(values[:, 0], values[:, -1], equal_nan=True)
