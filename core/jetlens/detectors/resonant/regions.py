"""Finding the events in a signal region and in its sidebands, and checking that there are enough."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from jetlens.detectors.features import as_table
from jetlens.errors import JetlensError

LEAST_EVENTS = 20


class Regions(NamedTuple):
    """Masks of the events in the signal region, edges included, and in each sideband."""

    inside: np.ndarray
    below: np.ndarray
    above: np.ndarray

    def weights(self) -> np.ndarray:
        """1 in the signal region. Each sideband weighs half as much in all, which cancels a linear trend."""
        half = self.inside.sum() / 2
        return self.inside + self.below * half / self.below.sum() + self.above * half / self.above.sum()


def as_masses(m: Any, count: int) -> np.ndarray:
    if m is None:
        raise JetlensError("The resonant mass m of each event is needed: call fit(X, m).")
    masses = as_table(m, "m")
    if masses.shape != (count, 1):
        raise JetlensError(
            f"m must hold one mass for each of the {count:,} rows of X, not shape {np.shape(m)}."
        )
    return masses[:, 0]


def refuse_the_mass(table: np.ndarray, masses: np.ndarray, names: Sequence[str]) -> None:
    for name, column in zip(names, table.T, strict=True):
        with np.errstate(all="ignore"):
            correlation = np.corrcoef(column, masses)[0, 1]
        if abs(correlation) > 1 - 1e-6:
            raise JetlensError(
                f"Feature {name} is the resonant mass itself, so a cut on the score would carve a peak. "
                "Leave it out."
            )


def as_window(signal_region: Any) -> tuple[float, float]:
    try:
        low, high = (float(edge) for edge in signal_region)
    except (TypeError, ValueError):
        low = high = np.nan
    if not -np.inf < low < high < np.inf:
        raise JetlensError(f"The signal region must be (low, high) with low < high, not {signal_region!r}.")
    return low, high


def find_regions(masses: np.ndarray, signal_region: Any, sideband_width: float = np.inf) -> Regions:
    """Split the events, or say why one of the three regions is too empty to learn from."""
    low, high = as_window(signal_region)
    if not sideband_width > 0:
        raise JetlensError(f"The sideband width must be positive, not {sideband_width}.")
    if not len(masses):
        raise JetlensError("There are no events to search.")
    regions = Regions(
        (masses >= low) & (masses <= high),
        (masses < low) & (masses >= low - sideband_width),
        (masses > high) & (masses <= high + sideband_width),
    )
    span = f"the masses run from {masses.min():g} to {masses.max():g}"
    count = regions.inside.sum()
    if count < LEAST_EVENTS:
        raise JetlensError(
            f"The signal region ({low:g}, {high:g}) holds {count} events and needs {LEAST_EVENTS}: {span}. "
            + (unit_advice(masses, low, high) or "Move or widen it.")
        )
    for name, band, edge in (
        ("lower", regions.below, f"below {low:g}"),
        ("upper", regions.above, f"above {high:g}"),
    ):
        count = band.sum()
        if count < LEAST_EVENTS:
            state = f"holds only {count} events" if count else "is empty"
            raise JetlensError(
                f"The {name} sideband, {edge}, {state} and needs {LEAST_EVENTS} events: {span}. "
                "Give events on both sides of the signal region, or move it."
            )
    return regions


def unit_advice(masses: np.ndarray, low: float, high: float, least: int = LEAST_EVENTS) -> str:
    """What to do if the region would hold `least` events in another unit; else nothing."""
    for factor, region_unit, mass_unit in ((1e3, "TeV", "GeV"), (1e-3, "GeV", "TeV"), (1e6, "TeV", "MeV")):
        if ((masses >= low * factor) & (masses <= high * factor)).sum() >= least:
            return (
                f"Is the region in {region_unit} and the mass in {mass_unit}? The units must agree: "
                f"try ({low * factor:g}, {high * factor:g})."
            )
    return ""
