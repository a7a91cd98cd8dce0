"""Trying every pair of guesses about a signal's two jets.

A template scores an event by how much likelier its jets are under two guesses than as QCD. No template is
learned from the data. So all of them can be tried on all of the events, at the price of their number, which
is far less than a classifier pays to find the same jets.
"""

from dataclasses import dataclass, replace
from itertools import combinations_with_replacement

import numpy as np
import pandas as pd

from jetlens.search import peak, shapes
from jetlens.search.bins import Bins
from jetlens.search.cuts import peaks_to_try
from jetlens.search.dependence import price_of_a_term
from jetlens.search.drift import Drift, MassModes
from jetlens.search.features import SIDES
from jetlens.search.looks import priors
from jetlens.search.looks.priors import Guess
from jetlens.search.result import Window
from jetlens.search.settings import Plan

# The scan rounds each jet's ratio to one of these levels, so that the sum of two fits in a byte.
_LEVELS, _LOWEST, _PER_UNIT = 128, -5.0, 6
_AS_GOOD = 0.2  # in standard deviations
_SAMPLED = 16  # one event in this many finds the threshold of the loosest cut


@dataclass(frozen=True, eq=False)
class Reader:
    """Reads events as a prior sees them, with each jet's mass moved along its quantile to the window.

    A template would otherwise sweep through the jets' masses as the resonant mass grows, and could carve a
    peak out of their upper edge. Nothing is blurred, since a template needs the sharp mass.
    """

    prior: str
    modes: MassModes
    centre: float
    drifts: tuple[Drift | None, ...] = (None, None)

    @classmethod
    def of(
        cls, prior: str, events: pd.DataFrame, masses: np.ndarray, window: Window, steady: bool
    ) -> "Reader":
        centre = sum(window) / 2
        modes = MassModes(masses, (masses < window[0]) | (masses > window[1]), centre)
        if not steady:
            return cls(prior, modes, centre)
        log_masses = priors.read(prior, events)[0].astype(float)
        return cls(
            prior, modes, centre, tuple(Drift.fit(each, modes, price_of_a_term(2)) for each in log_masses)
        )

    def __call__(self, events: pd.DataFrame, masses: np.ndarray) -> np.ndarray:
        seen = priors.read(self.prior, events)
        own, common = self.modes.at(masses), self.modes.at(np.full(len(masses), self.centre))
        for jet, drift in enumerate(self.drifts):
            if drift:
                seen[0, jet] = drift.restored(drift.removed(seen[0, jet].astype(float), own), common)
        return seen


@dataclass(frozen=True, eq=False)
class Template:
    """A guess for each of an event's two jets, in either order. It was the best of `among` templates."""

    read: Reader
    guesses: tuple[Guess, Guess]
    among: int

    def score(self, events: pd.DataFrame, masses: np.ndarray) -> np.ndarray:
        seen = self.read(events, masses)
        return _either_way(*(guess.ratios(seen) for guess in self.guesses)).astype(float)

    def inputs(self, events: pd.DataFrame, masses: np.ndarray) -> pd.DataFrame:
        """What it reads of each jet, for a check of their dependence on the mass."""
        seen = self.read(events, masses)
        of_jets = {
            "jet mass": priors.telling_masses(seen),
            "jet odds": priors.best_odds(self.read.prior, seen),
        }
        return pd.DataFrame(
            {f"{side} {name}": each[jet] for name, each in of_jets.items() for jet, side in enumerate(SIDES)}
        )

    def describe(self) -> str:
        return ", with ".join(guess.description for guess in self.guesses)


def best_template(
    prior: str, events: pd.DataFrame, masses: np.ndarray, bins: Bins, cuts: list[float], plan: Plan
) -> Template:
    """The template that leaves the clearest peak in the range of the `cuts`.

    The choice is rough, since the fit then makes the test.
    """
    near = bins.holds(masses)
    events, masses = events[near], masses[near]
    read = Reader.of(prior, events, masses, bins.window, plan.remove_dependence)
    seen = read(events, masses)
    guesses = priors.guesses(prior, seen)
    levels = [_rounded(guess.ratios(seen)) for guess in guesses]
    sampled = [np.ascontiguousarray(each[:, ::_SAMPLED]) for each in levels]
    pulls, bend = _pulls(
        masses, bins, *peaks_to_try(replace(plan, broad_too=plan.peak_width is None), bins.window)
    )
    bend = bend[:, None] * peak.allowed_bend(max(cuts), 0) ** 2
    fewest, most = min(cuts) * len(masses), int(max(cuts) * len(masses) / _SAMPLED) + 1

    def excess(first: int, second: int) -> tuple[float, np.ndarray]:
        """A template's significance after its best cut, and the events that pass that."""
        threshold = np.partition(_either_way(sampled[first], sampled[second]).astype(np.int32), -most)[-most]
        scores = _either_way(levels[first], levels[second])
        passing = np.flatnonzero(scores >= int(threshold))
        depths = 2 * _LEVELS - 1 - scores[passing].astype(int)
        counts = np.cumsum(np.bincount(depths)).clip(fewest)
        sums = np.cumsum([np.bincount(depths, each[passing]) for each in pulls], axis=1)
        strengths = (sums / np.sqrt(counts + counts**2 * bend)).max(axis=0)
        return strengths.max(), passing[depths <= strengths.argmax()]

    pairs = list(combinations_with_replacement(range(len(guesses)), 2))[1:]  # the first is two ordinary jets
    strengths = np.array([excess(*pair)[0] for pair in pairs])
    # Many templates keep the same clear signal. The one under which its events are likeliest names it best.
    _, kept = excess(*pairs[strengths.argmax()])
    rivals = [pairs[at] for at in np.flatnonzero(strengths >= strengths.max() - _AS_GOOD)]
    second, first = max(rivals, key=lambda pair: _either_way(*(levels[at][:, kept] for at in pair)).mean())
    return Template(read, (guesses[first], guesses[second]), len(pairs))


def _rounded(ratios: np.ndarray) -> np.ndarray:
    return np.rint((ratios - _LOWEST) * _PER_UNIT).clip(0, _LEVELS - 1).astype(np.uint8)


def _either_way(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.maximum(first[0] + second[1], first[1] + second[0])


def _pulls(
    masses: np.ndarray, bins: Bins, centres: np.ndarray, widths: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A row for each peak, of how much each event speaks for it. A tilt leaves their mean at 0.

    Their variance is 1. With them comes the variance that a bend of 1 gives to each row's mean.
    """
    places = np.interp(masses, bins.edges, bins.places)
    before = bins.counts(masses)
    spectrum = np.interp(places, shapes.centres_of(bins.places), np.log((before + 1) / np.diff(bins.edges)))
    pulls = np.exp(-0.5 * ((places[:, None] - centres) / widths) ** 2 - spectrum[:, None])
    line = np.column_stack([np.ones(len(places)), places])
    pulls -= line @ np.linalg.lstsq(line, pulls)[0]
    pulls /= pulls.std(axis=0)
    bends = shapes.bends(bins.places)[np.searchsorted(bins.edges[1:-1], masses)]
    return np.ascontiguousarray(pulls.T), np.square(pulls.T @ bends / len(places)).sum(axis=1)
