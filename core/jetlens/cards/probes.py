"""The jets that a card is measured on: a shipped set of probes, a part of one, or any other atlas."""

import hashlib
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version

import numpy as np
import pandas as pd

import jetlens_pretrained as pretrained
from jetlens.atlas import Atlas
from jetlens.cards.results import MAX_GROUPS, ProbeSet
from jetlens.cards.subsets import stratified
from jetlens.errors import JetlensError
from jetlens.evaluation.breadth import SignalKinds
from jetlens.evaluation.flat import FlatFit
from jetlens.evaluation.pulls import Labelled
from jetlens.index.flat_scores import jet_masses
from jetlens.index.kinds import AtlasKinds, kinds_of
from jetlens.kinds.groups import Groups, group_samples
from jetlens.store.index_folder import Arrays
from jetlens.store.store import Store
from jetlens.view.filters import Filter, default_filters
from jetlens.view.settings import KindSource

DEFAULT = "probes"
# The most background and signal jets that are measured.
_QUICK, _FULL = (6_000, 4_500), (200_000, 200_000)

Names = str | Sequence[str]


def shipped_sets() -> dict[str, Store]:
    """By their paths, since a folder of the user's may have the same name."""
    names = [name for name in pretrained.names(pretrained.ATLASES) if name.partition("-")[0] == DEFAULT]
    return {name: Store.open(pretrained.ATLASES / name) for name in names}


def opened(
    probes: Atlas | str | os.PathLike[str] | None, atlas: Atlas | str | os.PathLike[str] | None
) -> Store:
    if probes is not None and atlas is not None:
        raise JetlensError("A card is measured on one set of jets. Give either the probes or an atlas.")
    given = atlas if atlas is not None else DEFAULT if probes is None else probes
    if atlas is None and given in pretrained.names(pretrained.ATLASES):
        return Store.open(pretrained.ATLASES / str(given))
    return Store.open(given.path if isinstance(given, Atlas) else given)


@dataclass(frozen=True, eq=False)
class Probes:
    """The labelled jets in `rows` of an atlas. Their weights make up for any that were left out."""

    store: Store
    rows: np.ndarray
    jets: Labelled
    kinds: AtlasKinds
    groups: dict[str, tuple[str, ...]]
    flat_in: tuple[str, ...]
    signal_where: tuple[str, ...]
    left_out: int

    @classmethod
    def of(
        cls,
        store: Store,
        groups: Groups | None,
        flat: Names | None,
        kinds: Names | None,
        kind_bins: int | None,
        signal_where: Names,
        quick: bool,
    ) -> "Probes":
        """Refuses what can be refused before the detector runs."""
        if not jet_masses(store):
            raise JetlensError(f"A card needs the jets' mass, and {store.name} has no column of that name.")
        labels, weights = store.labels, store.column("weight").astype(float)
        usable = labels >= 0
        for each in default_filters(store):
            usable &= each.mask(store)
        texts = [signal_where] if isinstance(signal_where, str) else signal_where
        cuts = [Filter.parse(text).spelt_for(store) for text in texts]
        for cut in cuts:
            usable &= cut.mask(store) | (labels != 1)
        if cuts and not (labels[usable] == 1).any():
            raise JetlensError(f"No signal jet of {store.name} passes {' and '.join(texts)}.")
        if not all((labels[usable] == label).any() for label in (0, 1)):
            raise JetlensError(
                f"A card needs signal and background, and {store.name} lacks one. To measure on the probes "
                "and compare your jets with their QCD, give the atlas as --background."
            )
        bins = {} if kind_bins is None else {"bins": kind_bins}
        found = kinds_of(store, KindSource(_spelt(store, kinds, store.columns), **bins))
        if found.reason:
            raise JetlensError(found.reason)
        signals = [store.samples[code] for code in np.unique(store.sample_codes[usable & (labels == 1)])]
        grouped = group_samples(signals, groups)
        if len(grouped) > MAX_GROUPS:
            raise JetlensError(f"A card has room for {MAX_GROUPS} groups, not for {len(grouped)}.")
        # The part must not depend on the user's groups, or two quick cards would be of different jets.
        rows, chances = _part(store, usable, found.codes, group_samples(signals), _QUICK if quick else _FULL)
        jets = Labelled(labels[rows] == 1, weights[rows] / chances, pd.factorize(store.events()[rows])[0])
        described = tuple(cut.describe() for cut in cuts)
        flat_in = _spelt(store, flat, store.observables) or jet_masses(store)
        return cls(store, rows, jets, found, grouped, flat_in, described, int(usable.sum()) - len(rows))

    def column(self, name: str) -> np.ndarray:
        return self.store.column(name)[self.rows].astype(float)

    def among(self, samples: Sequence[str]) -> np.ndarray:
        """A mask of the signal jets of these samples."""
        codes = [self.store.samples.index(name) for name in samples]
        return self.jets.signal & np.isin(self.store.sample_codes[self.rows], codes)

    @cached_property
    def variables(self) -> np.ndarray:
        return np.column_stack([self.column(name) for name in self.flat_in])

    @cached_property
    def flat_jets(self) -> Labelled:
        return self.jets.made_flat(self.variables)

    @cached_property
    def signal_kinds(self) -> dict[str, SignalKinds]:
        codes = self.kinds.codes[self.rows]
        return {
            group: SignalKinds(codes, self.jets, self.among(samples) & (codes >= 0))
            for group, samples in self.groups.items()
        }

    def flatten(self, scores: np.ndarray) -> FlatFit:
        return FlatFit(scores, self.variables, ~self.jets.signal, self.jets.weights, events=self.jets.events)

    def flat_column(self, name: str) -> np.ndarray:
        """A stored column made flat, or NaN if it cannot be. Every card needs the same, so they are kept."""

        def compute() -> Arrays:
            try:
                return {"scores": np.asarray(self.flatten(self.column(name)).scores)}
            except JetlensError:
                return {"scores": np.full(len(self.rows), np.nan)}

        key = ("card", name, self.flat_in, len(self.rows))
        inputs = (self.column(name), self.variables, self.jets.signal, self.jets.weights, self.jets.events)
        stamp = version("jetlens"), [sha256(each.tobytes()) for each in inputs]
        return self.store.index_folder.kept(key, stamp, compute)[0]["scores"]

    @cached_property
    def description(self) -> ProbeSet:
        """A copy of shipped probes with more scores is still standard, so they are known by their jets."""
        own = _fingerprint(self.store)
        same = (each for each in shipped_sets().values() if len(each) == len(self.store))
        shipped = next((each for each in same if _fingerprint(each) == own), None)
        stated = None if shipped is None else re.search(r"version (\d+)", shipped.manifest.description)
        pt = self.store.column("pt").astype(float) if shipped is not None else None
        return ProbeSet(
            name=self.store.name if shipped is None else shipped.name,
            standard=shipped is not None,
            version=int(stated[1]) if stated else None,
            sha256=own,
            signal_jets=int(self.jets.signal.sum()),
            background_jets=int((~self.jets.signal).sum()),
            pt_range=None if pt is None else [float(np.round(end, -1)) for end in (pt.min(), pt.max())],
        )


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _fingerprint(store: Store) -> str:
    names = [name for name in ("weight", "pt", "mass", "kind") if name in store.columns]
    columns = [store.labels, *(pd.to_numeric(store.column(name), errors="coerce") for name in names)]
    return sha256(np.array(columns, "<f8").tobytes())


def _spelt(store: Store, names: Names | None, available: Sequence[str]) -> tuple[str, ...]:
    listed = [names] if isinstance(names, str) else [] if names is None or isinstance(names, bool) else names
    return tuple(dict.fromkeys(store.find(name, available) for name in listed))


def _part(
    store: Store,
    usable: np.ndarray,
    kinds: np.ndarray,
    groups: dict[str, tuple[str, ...]],
    most: tuple[int, int],
) -> tuple[np.ndarray, np.ndarray]:
    """The rows to measure, and the chance that each had to be among them."""
    labels, sizes = store.labels, np.abs(store.column("weight").astype(float))
    chances = usable.astype(float)

    def thin(among: np.ndarray, strata: np.ndarray, guide: np.ndarray, count: int) -> None:
        rows = np.flatnonzero(among)
        if len(rows) > count:
            taken, chance = stratified(strata[rows], guide[rows], count)
            chances[rows] = 0
            chances[rows[taken]] = chance

    # A weighted background holds its rare jets in plenty. The root keeps part of that, and keeps enough
    # ordinary jets to set a cut on any score.
    thin(usable & (labels == 0), np.zeros(len(store)), np.sqrt(sizes), most[0])
    signal = usable & (labels == 1)
    if signal.sum() > most[1]:
        # Every kind counts the same in a breadth, so each gets as many jets. The headline's group gets most.
        shares = np.array([3.0] + [1.0] * (len(groups) - 1))
        for samples, share in zip(groups.values(), shares / shares.sum(), strict=True):
            in_group = np.isin(store.sample_codes, [store.samples.index(name) for name in samples])
            thin(signal & in_group, kinds, sizes, round(share * most[1]))
    rows = np.flatnonzero(chances)
    return rows, chances[rows]
