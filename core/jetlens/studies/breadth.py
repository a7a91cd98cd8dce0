"""Checks that breadth is not fooled by a random score, a mass cut, a smaller sample or a blind spot."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np
import pandas as pd

from jetlens.errors import JetlensError
from jetlens.evaluation.breadth import Breadth, breadth
from jetlens.evaluation.flat import decorrelate
from jetlens.evaluation.folds import deal_folds
from jetlens.evaluation.roc import roc
from jetlens.index.flat_scores import jet_masses
from jetlens.jets.container import Jets
from jetlens.kinds.catalogue import Kinds
from jetlens.kinds.groups import group_samples
from jetlens.store.store import Store
from jetlens.stored_results import Result
from jetlens.studies import known_truth

RANDOM = "random score"
PARTS = 16
FLAT_AT = (0.1, 0.01, 0.001)
HEADLINE = 0.01
TRUNCATIONS = (64, 32, 16)
_MASS_BINS = 10
_MOST_JETS = 5_000
_MOST_SIGNALS = 20
# For the known truth: the background jets, whether they are weighted, and the efficiencies that they support.
_MADE_UP = ((3_000, False, FLAT_AT[:2]), (25_000, False, FLAT_AT), (25_000, True, FLAT_AT))
_MADE_UP_SIGNAL = 10_000
# These say where a jet went, and not what it is like.
_DIRECTIONS = ("eta", "phi")


@dataclass(frozen=True, eq=False)
class Sample:
    """The labelled jets of an atlas, with one entry for each in every array."""

    kinds: np.ndarray
    signal: np.ndarray
    weights: np.ndarray
    events: np.ndarray
    masses: np.ndarray
    names: np.ndarray
    scores: pd.DataFrame
    observables: pd.DataFrame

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
        masses = np.column_stack([atlas.column(name) for name in jet_masses(atlas)])
        observables = atlas.to_pandas(
            [
                name
                for name in atlas.observables
                if name not in _DIRECTIONS and not name.startswith(("truth_", "distortion_"))
            ]
        )
        weights, events = atlas.column("weight"), atlas.events()
        every = cls(kinds, labels == 1, weights, events, masses, names, pd.DataFrame(scores), observables)
        return every[np.flatnonzero(labels >= 0)]

    def __getitem__(self, rows: np.ndarray) -> Self:
        return type(self)(*(getattr(self, each.name).take(rows, axis=0) for each in fields(self)))

    def raw(self, detector: str) -> np.ndarray:
        return self.scores[detector].to_numpy()

    def flat(self, scores: np.ndarray) -> np.ndarray:
        return decorrelate(scores, self.masses, ~self.signal, self.weights, events=self.events)

    def breadth(self, scores: np.ndarray, efficiency: float = 0.1) -> Breadth:
        return breadth(self.kinds, scores, self.signal, self.weights, efficiency, events=self.events)

    def first_group(self) -> tuple[str, Self]:
        """The name of the group of signals that gives the headline, and its jets with the background."""
        name, samples = next(iter(group_samples(pd.unique(self.names[self.signal])).items()))
        return name, self[np.flatnonzero(~self.signal | np.isin(self.names, samples))]

    def parts(self, rng: np.random.Generator) -> list[Self]:
        """The events, dealt at random into sixteenths."""
        part_of = deal_folds(self.events, PARTS, rng)
        return [self[np.flatnonzero(part_of == part)] for part in range(PARTS)]


def measure(
    atlas: Store, whole: Store | None = None, deals: int = 2, repeats: int = 60, seed: int = 0
) -> Result:
    """All the study's tables as plain data.

    `whole` is an atlas whose jets have all their constituents, on which kinds and plain cuts are tried.
    `repeats` is the number of made-up samples of each sort.
    """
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
        "cuts": {"atlas": shaken.name, **plain_cuts(Sample.of(shaken, seed))},
        "known_truth": {"repeats": repeats, "rows": made_up_coverage(repeats, seed)},
        "moved": {
            "atlas": shaken.name,
            "n_jets": len(rows),
            "shares": moved_shares(shaken.jets(rows, []), rng),
        },
    }


def _detector(sample: Sample, parts: list[Sample], name: str) -> Result:
    raw, flat = sample.raw(name), sample.flat(sample.raw(name))
    flat_parts = [(part, part.flat(part.raw(name))) for part in parts]
    found: Result = {
        "raw": against_parts(sample.breadth(raw), [part.breadth(part.raw(name)) for part in parts])
    }
    for key, efficiency in (("flat", 0.1), ("tight", HEADLINE)):
        small = [part.breadth(scores, efficiency) for part, scores in flat_parts]
        found[key] = against_parts(sample.breadth(flat, efficiency), small)
    return found | {"flatness": [flatness(sample, flat, efficiency) for efficiency in FLAT_AT]}


def plain_cuts(sample: Sample) -> Result:
    """The headline breadth of a cut on each observable in either direction."""
    group, jets = sample.first_group()

    def headline(scores: np.ndarray) -> Result:
        found = jets.breadth(jets.flat(scores), HEADLINE)
        return {"value": found.value, "error": found.error}

    observables = {}
    for name in jets.observables.select_dtypes("number"):
        values = jets.observables[name].to_numpy(float)
        observables[name] = {"high": headline(values), "low": headline(-values)}
    return {"group": group, "observables": observables}


def made_up_coverage(repeats: int, seed: int) -> list[Result]:
    rng, rows = np.random.default_rng([seed, 3]), []
    for n_background, weighted, efficiencies in _MADE_UP:
        found = known_truth.coverage(rng, repeats, n_background, _MADE_UP_SIGNAL, weighted, efficiencies)
        rows += [{"background_jets": n_background, "weighted": weighted, **row} for row in found]
    return rows


def against_parts(whole: Breadth, parts: list[Breadth]) -> Result:
    """The whole sample's breadth, the mean over its parts, and how often their intervals hold the whole's."""
    values, errors, low, high = np.array([(part.value, part.error, *part.interval) for part in parts]).T
    quoted = ~np.isnan(values)
    # The whole holds each part, which brings the two closer than independent samples would be.
    target = values + (whole.value - values) / np.sqrt(1 - 1 / PARTS)
    covered = (low <= target) & (target <= high)
    small = pd.DataFrame({"small_mean": values, "small_error": errors, "coverage": covered})[quoted]
    return {
        "value": whole.value,
        "error": whole.error,
        "n_kinds": whole.n_kinds,
        "small_spread": small["small_mean"].std(),
        **small.mean().to_dict(),
    }


def flatness(sample: Sample, scores: np.ndarray, efficiency: float) -> Result:
    """The χ² of one cut's background efficiency in tenths of a mass, for the mass in which it is worst."""
    cut = roc(scores, sample.signal, sample.weights).working_point(background_efficiency=efficiency)
    background = ~sample.signal & np.isfinite(sample.masses).all(axis=1)
    passes, weights, chi2 = cut.passing(scores[background]), sample.weights[background], []
    for mass in sample.masses[background].T:
        bins = pd.qcut(mass, _MASS_BINS, False, duplicates="drop")
        totals = np.bincount(bins, weights)
        kept = np.bincount(bins, weights * passes) / totals
        variance = efficiency * (1 - efficiency) * np.bincount(bins, weights**2) / totals**2
        chi2.append(np.mean((kept - efficiency) ** 2 / variance))
    return {"efficiency": efficiency, "chi2": max(chi2)}


def rejection_costs(sample: Sample, detector: str) -> dict[str, Result]:
    """For each signal, its efficiency and the breadth that is lost if all of its jets are made to fail."""
    scores = sample.raw(detector)
    whole, costs = sample.breadth(scores), {}
    for name in pd.unique(sample.names[sample.signal])[:_MOST_SIGNALS]:
        chosen = sample.signal & (sample.names == name)
        costs[str(name)] = {
            "efficiency": np.average(
                whole.working_point.passing(scores[chosen]), weights=sample.weights[chosen]
            ),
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
