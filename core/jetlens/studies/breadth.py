"""Checks that breadth is not fooled by a random score, a mass cut, a smaller sample or a blind spot."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np
import pandas as pd

from jetlens.errors import JetlensError
from jetlens.evaluation.breadth import Breadth, breadth
from jetlens.evaluation.flat import decorrelate
from jetlens.evaluation.roc import roc
from jetlens.jets.container import Jets
from jetlens.kinds.catalogue import Kinds
from jetlens.store.store import Store
from jetlens.studies.stored import Result

RANDOM = "random score"
PARTS = 16
FLAT_AT = (0.1, 0.01, 0.001)
TRUNCATIONS = (64, 32, 16)
_MASS_BINS = 10
_MOST_JETS = 30_000
_MOST_SIGNALS = 20


@dataclass(frozen=True, eq=False)
class Sample:
    """The labelled jets of an atlas, with one entry for each in every array."""

    kinds: np.ndarray
    signal: np.ndarray
    weights: np.ndarray
    events: np.ndarray
    mass: np.ndarray
    names: np.ndarray
    scores: pd.DataFrame

    @classmethod
    def of(cls, atlas: Store, seed: int = 0) -> Self:
        labels = atlas.labels
        if not (atlas.has_constituents and (labels == 0).any() and (labels == 1).any()):
            raise JetlensError(f"{atlas.name} needs constituents, and jets labelled signal and background.")
        if "kind" in atlas.columns:
            kinds = atlas.column("kind")
        else:
            catalogue = Kinds.load()
            kinds = np.concatenate([catalogue.assign(atlas.jets(rows, [])) for rows in atlas.slices()])
        scores = {name: atlas.column(f"score_{name}") for name in atlas.detectors}
        # A stream of its own, or it would repeat the draws of a sample that was made with the same seed.
        scores[RANDOM] = np.random.default_rng([seed, 1]).random(len(atlas))
        names = np.array(atlas.samples)[atlas.sample_codes]
        weights, mass = atlas.column("weight"), atlas.column("mass")
        return cls(kinds, labels == 1, weights, atlas.events(), mass, names, pd.DataFrame(scores))[
            np.flatnonzero(labels >= 0)
        ]

    def __getitem__(self, rows: np.ndarray) -> Self:
        return type(self)(*(getattr(self, each.name).take(rows, axis=0) for each in fields(self)))

    def raw(self, detector: str) -> np.ndarray:
        return self.scores[detector].to_numpy()

    def flat(self, scores: np.ndarray) -> np.ndarray:
        return decorrelate(scores, self.mass, ~self.signal, self.weights, events=self.events)

    def breadth(self, scores: np.ndarray) -> Breadth:
        return breadth(self.kinds, scores, self.signal, self.weights, events=self.events)

    def parts(self, rng: np.random.Generator) -> list[Self]:
        """The events, dealt at random into sixteenths."""
        codes, distinct = pd.factorize(self.events)
        part_of = rng.permutation(len(distinct))[codes] % PARTS
        return [self[np.flatnonzero(part_of == part)] for part in range(PARTS)]


def measure(atlas: Store, whole: Store | None = None, deals: int = 4, seed: int = 0) -> Result:
    """All the study's tables as plain data. `whole` is an atlas whose jets have all their constituents."""
    sample, rng = Sample.of(atlas, seed), np.random.default_rng([seed, 2])
    parts = [part for _ in range(deals) for part in sample.parts(rng)]
    detectors = {name: _detector(sample, parts, name) for name in sample.scores}
    blinded = (
        "xgboost" if "xgboost" in detectors else max(detectors, key=lambda d: detectors[d]["raw"]["value"])
    )
    shaken = atlas if whole is None else whole
    rows = np.sort(rng.permutation(len(shaken))[:_MOST_JETS])
    return {
        "atlas": atlas.name,
        "catalogue": Kinds.load().name,
        "seed": seed,
        "n_jets": len(sample.signal),
        "n_parts": len(parts),
        "detectors": detectors,
        "blinded": {"detector": blinded, "costs": rejection_costs(sample, blinded)},
        "moved": {
            "atlas": shaken.name,
            "n_jets": len(rows),
            "shares": moved_shares(shaken.jets(rows, []), rng),
        },
    }


def _detector(sample: Sample, parts: list[Sample], name: str) -> Result:
    raw, flat = sample.raw(name), sample.flat(sample.raw(name))
    return {
        "raw": against_parts(sample.breadth(raw), [part.breadth(part.raw(name)) for part in parts]),
        "flat": against_parts(
            sample.breadth(flat), [part.breadth(part.flat(part.raw(name))) for part in parts]
        ),
        "flatness": [flatness(sample, flat, efficiency) for efficiency in FLAT_AT],
    }


def against_parts(whole: Breadth, parts: list[Breadth]) -> Result:
    """The whole sample's breadth, the mean over its parts, and how often their intervals hold the whole's."""
    values, (low, high) = np.array([part.value for part in parts]), np.array([p.interval for p in parts]).T
    # The whole holds each part, which brings the two closer than independent samples would be.
    target = values + (whole.value - values) / np.sqrt(1 - 1 / PARTS)
    return {
        "value": whole.value,
        "error": whole.error,
        "n_kinds": whole.n_kinds,
        "small_mean": values.mean(),
        "small_spread": values.std(ddof=1),
        "small_error": np.mean([part.error for part in parts]),
        "small_kinds": np.mean([part.n_kinds for part in parts]),
        "coverage": np.mean((low <= target) & (target <= high)),
    }


def flatness(sample: Sample, scores: np.ndarray, efficiency: float) -> Result:
    """The background efficiency of one cut in tenths of the mass distribution, and its χ² for each."""
    curve = roc(scores, sample.signal, sample.weights)
    background = ~sample.signal & np.isfinite(sample.mass)
    passes = scores[background] >= curve.threshold(background_efficiency=efficiency)
    weights, bins = (
        sample.weights[background],
        pd.qcut(sample.mass[background], _MASS_BINS, False, duplicates="drop"),
    )
    totals = np.bincount(bins, weights)
    kept = np.bincount(bins, weights * passes) / totals
    variance = efficiency * (1 - efficiency) * np.bincount(bins, weights**2) / totals**2
    return {"efficiency": efficiency, "by_mass": kept, "chi2": np.mean((kept - efficiency) ** 2 / variance)}


def rejection_costs(sample: Sample, detector: str) -> dict[str, Result]:
    """For each signal, its efficiency and the breadth that is lost if all of its jets are made to fail."""
    scores = sample.raw(detector)
    whole, costs = sample.breadth(scores), {}
    for name in pd.unique(sample.names[sample.signal])[:_MOST_SIGNALS]:
        chosen = sample.signal & (sample.names == name)
        costs[str(name)] = {
            "efficiency": np.average(scores[chosen] >= whole.threshold, weights=sample.weights[chosen]),
            "cost": whole.value - sample.breadth(np.where(chosen, np.nan, scores)).value,
        }
    return costs


def moved_shares(jets: Jets, rng: np.random.Generator) -> dict[str, float]:
    """The share of the jets that each change to their constituents moves to another kind."""
    changes = {
        "20 soft particles that add 0.01% to the pT": with_soft_particles(jets, 1e-4, rng),
        "20 soft particles that add 0.1% to the pT": with_soft_particles(jets, 1e-3, rng),
        "every particle split in two, 0.00001 apart": with_splittings(jets, 1e-5, rng),
        "every particle split in two, 0.0001 apart": with_splittings(jets, 1e-4, rng),
        "every particle split in two, 0.001 apart": with_splittings(jets, 1e-3, rng),
        **{f"only the {n} hardest particles kept": Jets.from_padded(jets.to_padded(n)) for n in TRUNCATIONS},
    }
    catalogue = Kinds.load()
    kinds = catalogue.assign(jets)
    return {name: float(np.mean(catalogue.assign(changed) != kinds)) for name, changed in changes.items()}


def with_soft_particles(jets: Jets, share: float, rng: np.random.Generator, count: int = 20) -> Jets:
    """Add particles that hold this share of the pT, evenly within 0.8 of the hardest."""
    padded, shape = jets.to_padded(), (len(jets), count)
    offset = 0.8 * np.sqrt(rng.random(shape)) * np.exp(2j * np.pi * rng.random(shape))
    pt = np.broadcast_to(padded[..., 0].sum(axis=1, keepdims=True) * share / count, shape)
    soft = np.stack([pt, padded[:, :1, 1] + offset.real, padded[:, :1, 2] + offset.imag], axis=2)
    return Jets.from_padded(np.concatenate([padded, soft], axis=1))


def with_splittings(jets: Jets, angle: float, rng: np.random.Generator) -> Jets:
    """Split every particle into two that share its pT at random and lie this far apart."""
    pt, eta, phi = jets.particles[:, :3].T
    z, gap = rng.uniform(0.01, 0.99, len(pt)), angle * np.exp(2j * np.pi * rng.random(len(pt)))
    halves = [(z * pt, (1 - z) * gap), ((1 - z) * pt, -z * gap)]
    pairs = np.stack([np.column_stack([part, eta + by.real, phi + by.imag]) for part, by in halves], axis=1)
    return Jets.from_flat(pairs.reshape(-1, 3), 2 * jets.counts)
