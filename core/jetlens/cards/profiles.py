"""What a detector's cut keeps in each sample, at each mass of the background, and against any column.

The intervals are those of the jets in a bin. The cut's own error moves all bins together, and is left out.
"""

import numpy as np
from scipy.spatial.distance import jensenshannon

from jetlens.cards import trainings
from jetlens.cards.measurement import Measured
from jetlens.cards.results import VERSIONS, Bin, Sculpting
from jetlens.index.flat_scores import jet_masses

# Sculpting is strongest in the tail of heavy jets, so the bins are finer there.
_MASS_QUANTILES = (0.2, 0.4, 0.6, 0.75, 0.87, 0.95, 0.985)
_EVEN_QUANTILES = tuple(np.arange(1, 10) / 10)
_MOST_VALUES = 12


class Profiles:
    def __init__(self, measured: Measured, rate: float):
        self.probes, self.jets, self.rate = measured.probes, measured.probes.jets, rate
        self.passing = {version: measured.passing(version, rate) for version in VERSIONS}

    def samples(self) -> list[Bin]:
        names = dict.fromkeys(name for samples in self.probes.groups.values() for name in samples)
        masks = {name: self.probes.among([name]) for name in names}
        return [self._bin(name, among) for name, among in masks.items() if among.any()]

    def versus(self, column: str) -> dict[str, list[Bin]]:
        values = self.probes.column(column)
        return {
            group: [
                self._bin(*part) for part in self._parts(values, self.probes.among(samples), _EVEN_QUANTILES)
            ]
            for group, samples in self.probes.groups.items()
        }

    def sculpting(self) -> dict[str, Sculpting]:
        return {mass: self._sculpting(self.probes.column(mass)) for mass in jet_masses(self.probes.store)}

    def _sculpting(self, mass: np.ndarray) -> Sculpting:
        """The divergence is Jensen and Shannon's, in bits, between the masses that pass and that fail."""
        parts = self._parts(mass, ~self.jets.signal, _MASS_QUANTILES)
        weights = np.array([self.jets.weights * among for _, among, _ in parts]).reshape(
            len(parts), len(mass)
        )
        divergence = {}
        for version, passing in self.passing.items():
            # Negative weights can leave a bin below zero, where no divergence is defined.
            kept, lost = (weights @ passing.T).clip(0), (weights @ (1 - passing).T).clip(0)
            with np.errstate(invalid="ignore"):
                divergence[version] = float(np.mean(jensenshannon(kept, lost, base=2, axis=0) ** 2))
        count = self.jets.effective_count(self.jets.shares(~self.jets.signal))
        noise = (len(parts) - 1) / (8 * np.log(2) * count * self.rate * (1 - self.rate))
        bins = [self._bin(*part) for part in parts]
        return Sculpting(bins=bins, divergence=divergence, divergence_of_a_random_cut=min(noise, 1))

    def _parts(
        self, values: np.ndarray, among: np.ndarray, quantiles: tuple[float, ...]
    ) -> list[tuple[str, np.ndarray, float]]:
        """Each bin's label, mask and median. A column of few values, such as a count, has a bin for each."""
        among = among & np.isfinite(values)
        distinct = np.unique(values[among])
        if len(distinct) <= _MOST_VALUES:
            return [(f"{value:g}", among & (values == value), float(value)) for value in distinct]
        weights = np.abs(self.jets.weights[among])
        edges = np.quantile(values[among], quantiles, weights=weights, method="inverted_cdf")
        numbers, parts = np.searchsorted(edges, values, side="right"), []
        for number in np.unique(numbers[among]):
            inside = among & (numbers == number)
            low, centre, high = np.quantile(values[inside], [0, 0.5, 1])
            parts.append((f"{low:.3g} to {high:.4g}", inside, float(centre)))
        return parts

    def _bin(self, label: str, among: np.ndarray, centre: float = np.nan) -> Bin:
        flat, raw = (trainings.efficiency_among(self.jets, self.passing[key], among) for key in VERSIONS)
        return Bin(label=label, centre=centre, jets=int(among.sum()), flat=flat, raw=raw)
