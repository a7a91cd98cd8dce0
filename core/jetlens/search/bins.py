"""The bins around a window, out to where the spectrum has a step, a turn-on or another peak."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from jetlens.search import shapes
from jetlens.search.likelihood import Fit, fit
from jetlens.search.peak import LOOSE_SPECTRUM, Spectrum
from jetlens.search.result import Window

# In widths of the window. Beyond this reach, events tell next to nothing of how the background bends in it.
REACH = 2.0
_ROOM_BESIDE_A_STEP = 0.25
_ROOM = 0.5
_LEAST_BINS = 8
_PEAK_WIDTHS = (1 / 16, 1 / 8, 0.18, 1 / 4, 0.35)
# In deviance. Chance gives a smooth spectrum such a break about once in a hundred.
_BREAK = 16.0
_MISSHAPEN = 0.1  # a peak that is not Gaussian leaves up to this share of its own gain to a break
_MOST_PEAKS = 2
_MOST_TRIMS = 12
STEP = "a step"


class Break(NamedTuple):
    """It spoils the spectrum from `low` to `high`, in widths of the window from its centre."""

    kind: str
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class Bins:
    """`edges` are masses. `places` are where the bins really part, in widths of the window from its centre.

    `inside` is a break that lies too near the window to be left out. `avoided` are those that were.
    """

    window: Window
    edges: np.ndarray
    places: np.ndarray
    inside: Break | None = None
    avoided: tuple[Break, ...] = ()

    @classmethod
    def around(cls, masses: np.ndarray, window: Window, sideband: float, peak_width: float) -> "Bins":
        """A bin is at most half as wide as the peak, whose width is a share of the window's."""
        (low, high), values = window, np.unique(masses)
        least, most = values[0], values[-1]
        is_rounded = len(values) < len(masses) / 2
        # If the range was cut before the masses were rounded, its first and last values are partly filled.
        if is_rounded and values[1] < low and values[-2] > high:
            least, most = values[1], values[-2]
        count = max(_LEAST_BINS, int(np.ceil(2 / peak_width - 1e-9)))

        def between(start: float, stop: float) -> np.ndarray:
            return np.linspace(start, stop, max(round((stop - start) / (high - low) * count), 1) + 1)

        lower, upper = between(max(low - sideband, least), low), between(high, min(high + sideband, most))
        edges = np.concatenate([lower[:-1], between(low, high), upper[1:]])
        parts = _midway(values, edges) if is_rounded else edges
        return cls(window, edges, (parts - (low + high) / 2) / (high - low))

    @property
    def in_window(self) -> np.ndarray:
        return (self.edges[:-1] >= self.window[0]) & (self.edges[1:] <= self.window[1])

    @property
    def has_step(self) -> bool:
        return self.inside is not None and self.inside.kind == STEP

    def mass_at(self, place: float) -> float:
        low, high = self.window
        return (low + high) / 2 + place * (high - low)

    def place_of(self, mass: float) -> float:
        low, high = self.window
        return (mass - (low + high) / 2) / (high - low)

    def counts(self, masses: np.ndarray) -> np.ndarray:
        return np.histogram(masses, self.edges)[0]

    def holds(self, masses: np.ndarray) -> np.ndarray:
        return (masses >= self.edges[0]) & (masses <= self.edges[-1])

    def within(self, low: float, high: float) -> "Bins":
        """The bins that lie mostly between two places, and at least one on each side of the window."""
        centres, window = shapes.centres_of(self.places), np.flatnonzero(self.in_window)
        first = min(np.searchsorted(centres, low), window[0] - 1)
        last = max(np.searchsorted(centres, high), window[-1] + 2)
        return replace(self, edges=self.edges[first : last + 1], places=self.places[first : last + 1])

    def describe(self, found: Break) -> str:
        return f"{found.kind} near {self.mass_at((found.low + found.high) / 2):.4g}"


def describable(bins: Bins, counts: np.ndarray, degree: int) -> Bins:
    """Those of the bins in which a smooth curve describes the `counts`, but for a peak in the window."""
    edges = bins.edges
    for _ in range(_MOST_TRIMS):
        first = np.searchsorted(edges, bins.edges[0])
        found = _strongest_break(Spectrum.uncut(bins.places, counts[first:][: len(bins.edges) - 1], degree))
        if found is None:
            return bins
        room = 0.5 + (_ROOM_BESIDE_A_STEP if found.kind == STEP else _ROOM)
        margin = np.median(np.diff(bins.places))
        if found.low + found.high < 0:
            narrower = bins.within(min(found.high + margin, -room), np.inf)
        else:
            narrower = bins.within(-np.inf, max(found.low - margin, room))
        # What seems a break in the window may only be a curve that the fit cannot follow so far.
        if len(narrower.edges) == len(bins.edges):
            narrower = bins.within(-0.5 - _ROOM, 0.5 + _ROOM)
        if len(narrower.edges) == len(bins.edges):
            break
        bins = replace(narrower, avoided=(*bins.avoided, found))
    return replace(bins, inside=found)


def _strongest_break(spectrum: Spectrum) -> Break | None:
    """Steps, turn-ons and peaks compete to explain the spectrum. A peak in the window may be the signal."""
    edges, centres = spectrum.edges, shapes.centres_of(spectrum.edges)
    steps, places = shapes.steps(edges)
    widths, tops = np.repeat(_PEAK_WIDTHS, len(places)), np.tile(places, len(_PEAK_WIDTHS))
    families = {
        STEP: (steps, places, places),
        "a turn-on": shapes.turn_ons(edges),
        "a peak": (
            np.exp(-0.5 * ((centres[:, None] - tops) / widths) ** 2),
            tops - 2 * widths,
            tops + 2 * widths,
        ),
    }
    smooth = current = fit(spectrum.model, spectrum.counts)
    for _ in range(_MOST_PEAKS + 1):
        candidates: list[tuple[Fit, Break]] = []
        for kind, (columns, lows, highs) in families.items():
            columns = LOOSE_SPECTRUM * columns[spectrum.bins]
            pulls = current.pulls(spectrum.counts, columns, 1.0)
            best = pulls.argmax() if kind == "a peak" else np.abs(pulls).argmax()
            tried = fit(current.model.with_shape(columns[:, best]), spectrum.counts, start=current)
            candidates.append((tried, Break(kind, float(lows[best]), float(highs[best]))))
        tried, found = min(candidates, key=lambda each: each[0].deviance)
        if current.deviance - tried.deviance < _BREAK + _MISSHAPEN * (smooth.deviance - current.deviance):
            return None
        if found.kind != "a peak" or abs(found.low + found.high) > 1:
            return found
        current = tried
    return None


def _midway(values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Between rounded masses the bins really part midway, or one would seem over-full."""
    gaps = np.diff(values)
    parts = np.concatenate([values[:1] - gaps[0] / 2, values[:-1] + gaps / 2, values[-1:] + gaps[-1] / 2])
    moved = parts[[*np.searchsorted(values, edges[:-1]), np.searchsorted(values, edges[-1], side="right")]]
    # A wider gap is an empty stretch of the spectrum, and no effect of rounding.
    step = np.median(gaps)
    return np.clip(moved, edges - step, edges + step)
