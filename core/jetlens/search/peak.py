"""The significance of a peak in one spectrum, over a background that may bend or have a step."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import log_ndtr, ndtri_exp
from scipy.stats import chi2

from jetlens.search import shapes
from jetlens.search.likelihood import Fit, Model, fit

# The standard deviations of the coefficients of the polynomials, which leave them all but free.
_LOOSE_RATE = 2.0
LOOSE_SPECTRUM = 30.0
# The standard deviation of the bend: that of the logarithm of the pass rate, one window's width from the
# centre, off the tangent there. A change in a score moves a tight cut's rate further than a loose cut's.
_BEND = 0.1
_BEND_A_DECADE = 0.035
_BEND_OF_THE_SPECTRUM = 0.02
_SHARE_OF_SEEN = 0.9
_STEP_OVER_BEND = 1.5
# The events between these two cuts hold little of a weak signal, and show how the pass rate bends.
CONTROL = (0.01, 0.1)
_PEAK_IN_CONTROL = 9.0  # in deviance
_ALLOWED_ANYWAY = 0.08  # of a bend that is seen, this much is within every cut's own allowance
_MOST_UNSURE = 0.3
_MOST_SURE = 0.6
_ARCH_OF_A_PEAK = 2.0  # A peak with no background beneath it is an arch in the logarithm too, but so steep.
# What a step or a turn-on must gain in deviance before the background has it.
_PRICE_OF_A_STEP = 7.0
_PRICE_OF_A_TURN_ON = 4.0
_MISFIT = 0.05  # as a p-value


@dataclass(frozen=True, eq=False)
class Spectrum:
    """The counts after a cut that keeps `efficiency` of the events, and their background.

    `edges` are in widths of the window, from its centre. `bins` marks those that can hold events, and the
    other arrays cover only them. `variance` is that of a count over Poisson's: the likelihood has the counts
    divided by it. `breaks` are families of steps and turn-ons. The background may have one, at a `price`.
    """

    edges: np.ndarray
    bins: np.ndarray
    counts: np.ndarray
    variance: float
    model: Model
    degree: int
    breaks: list[np.ndarray]
    price: float

    @classmethod
    def uncut(cls, edges: np.ndarray, counts: np.ndarray, degree: int) -> "Spectrum":
        """The spectrum itself is the exponential of a polynomial with two degrees more than a pass rate's."""
        widths, degree = np.diff(edges), degree + 2
        free = LOOSE_SPECTRUM * shapes.polynomials(edges, degree)
        model = Model(widths, np.hstack([free, _BEND_OF_THE_SPECTRUM * shapes.bends(edges)]))
        bins = widths > 0
        breaks = [LOOSE_SPECTRUM * each(edges)[0][bins] for each in (shapes.steps, shapes.turn_ons)]
        return cls(edges, bins, counts[bins], 1.0, model.among(bins), degree, breaks, _PRICE_OF_A_TURN_ON)

    @classmethod
    def cut(
        cls,
        edges: np.ndarray,
        counts: np.ndarray,
        before: np.ndarray,
        bend: float,
        degree: int,
        trained: bool = False,
        has_step: bool = False,
    ) -> "Spectrum":
        """The background is the spectrum `before` the cut times a pass rate, so it may have any shape.

        Each fold is cut by a model that was `trained` on the others, so a fluctuation that two folds share is
        counted in both. That doubles the variance at most. Where the spectrum `has_step`, as a trigger
        leaves, the pass rate may have one of any size.
        """
        free = _LOOSE_RATE * shapes.polynomials(edges, degree)
        model = Model(before.astype(float), np.hstack([free, bend * shapes.bends(edges)]))
        bins, variance = before > 0, 2.0 if trained else 1.0
        steps = (_LOOSE_RATE if has_step else _STEP_OVER_BEND * bend) * shapes.steps(edges)[0][bins]
        return cls(
            edges,
            bins,
            counts[bins] / variance,
            variance,
            model.among(bins),
            degree,
            [steps],
            _PRICE_OF_A_STEP,
        )

    @property
    def inside(self) -> np.ndarray:
        return np.abs(shapes.centres_of(self.edges)[self.bins]) < 0.5

    def backgrounds(self) -> list[tuple[Fit, float]]:
        """The fits with no signal, and their prices: the smooth one, and one for each family of breaks."""
        smooth = fit(self.model, self.counts)
        found = [(smooth, 0.0)]
        for family in self.breaks:
            best = np.abs(smooth.pulls(self.counts, family, 1.0)).argmax()
            found.append((fit(self.model.with_shape(family[:, best]), self.counts, start=smooth), self.price))
        return found

    def best_fit(self, signal: np.ndarray) -> Fit:
        """The fit of any amount of a signal, with the background that suits it best at its price."""
        fits = [
            (fit(start.model, self.counts, signal, start=start), price) for start, price in self.backgrounds()
        ]
        return min(fits, key=lambda each: each[0].deviance + each[1])[0]

    def in_events(self, values: np.ndarray) -> np.ndarray:
        """Means of the likelihood as numbers of events, in all the bins."""
        whole = np.zeros(len(self.bins))
        whole[self.bins] = self.variance * values
        return whole


@dataclass(frozen=True, eq=False)
class Peak:
    """The best of the peaks that were tried, at `place`. `significance` is local, and negative for a deficit.

    `fit` has the peak in it. `error` is that of its background in the window, in events. `unscaled` is the
    significance before any allowance for a poor fit.
    """

    place: float
    width: float
    signal: np.ndarray
    fit: Fit
    error: float
    significance: float
    unscaled: float
    fit_p_value: float


def counting_significance(
    edges: np.ndarray,
    counts: np.ndarray,
    before: np.ndarray,
    degree: int,
    places: np.ndarray,
    widths: np.ndarray,
) -> float:
    """What the counts after a cut would give if the background could not bend, and had Poisson's errors."""
    stiff = replace(Spectrum.cut(edges, counts, before, 0.0, degree), breaks=[])
    return find_peak(stiff, places, widths).unscaled


def seen_bend(edges: np.ndarray, control: np.ndarray, before: np.ndarray, width: float) -> float:
    """How far the pass rate of the `CONTROL` events bends near the window, beyond what chance gives.

    A large signal reaches down into those events, and looks like an arch. So a large bend counts only as far
    as it is sure beneath a peak of any size. A small one counts unless a peak shows.
    """
    centres = shapes.centres_of(edges)
    near = (np.abs(centres) < 1) & (before > 0)
    powers = _LOOSE_RATE * np.column_stack([centres, centres**2])
    model, counts = Model(before.astype(float), powers).among(near), control[near]
    smooth = fit(model, counts)
    if -_LOOSE_RATE * smooth.values[-1] > _ARCH_OF_A_PEAK:
        return 0.0
    signals = shapes.peaks(edges, places_of_peaks(width), width)[near]
    signal = signals[:, smooth.pulls(counts, signals / smooth.background[:, None]).argmax()]
    peaked = fit(model, counts, signal)
    sure = -_LOOSE_RATE * (peaked.values[-1] + 2 * np.sqrt(abs(peaked.covariance(signal)[-1, -1])))
    likely = _LOOSE_RATE * np.sqrt(max(smooth.values[-1] ** 2 - smooth.covariance()[-1, -1], 0))
    likely = np.sqrt(max(likely**2 - _ALLOWED_ANYWAY**2, 0))
    has_peak = smooth.deviance - peaked.deviance > _PEAK_IN_CONTROL
    return float(max(min(sure, _MOST_SURE), 0 if has_peak else min(likely, _MOST_UNSURE)))


def allowed_bend(efficiency: float, seen: float) -> float:
    """The width of the constraint on a cut's bend. It grows as the cut tightens, and with the bend `seen`."""
    decades = -np.log10(efficiency)
    return float(np.hypot(_BEND + _BEND_A_DECADE * decades, _SHARE_OF_SEEN * seen * max(decades, 1)))


def places_of_peaks(width: float) -> np.ndarray:
    """They lie one width apart, and at least that far inside the window."""
    reach = int(0.5 / width + 1e-9) - 1
    return width * np.arange(-max(reach, 0), max(reach, 0) + 1)


def find_peak(spectrum: Spectrum, places: np.ndarray, widths: np.ndarray) -> Peak:
    """The significance is the root of the profile likelihood ratio, with and without the best of some peaks.

    On each side of the ratio the background is the best of `backgrounds`, with its price paid. If the
    sidebands scatter about the fit by more than chance allows, the errors are scaled up to match.
    """
    counts, signals = spectrum.counts, shapes.peaks(spectrum.edges, places, widths)[spectrum.bins]
    nulls = spectrum.backgrounds()
    null, price = min(nulls, key=lambda each: each[0].deviance + each[1])
    pulls = null.pulls(counts, signals / null.background[:, None])
    best, at, least = null, int(pulls.argmax()), null.deviance + price
    for start, cost in nulls:
        for tried in np.flatnonzero(start.pulls(counts, signals / start.background[:, None]) > 0):
            found = fit(start.model, counts, signals[:, tried], start=start)
            if found.deviance + cost < least:
                best, at, least = found, int(tried), found.deviance + cost
    gain = null.deviance + price - least
    significance = unscaled = np.sqrt(gain) if best.strength > 0 else min(pulls[at], 0.0)

    outside = ~spectrum.inside
    freedom = np.count_nonzero(outside) - spectrum.degree - 1
    p_value = np.nan
    if freedom > 0:
        tails = fit(best.model.among(outside), counts[outside], signals[outside, at], best.strength, best)
        p_value = chi2.sf(tails.deviance, freedom)
        significance /= np.sqrt(max(tails.deviance / chi2.isf(_MISFIT, freedom), 1))
    error = spectrum.variance * _error_inside(best, signals[:, at], ~outside)
    signal = best.strength * signals[:, at]
    return Peak(
        float(places[at]),
        float(widths[at]),
        signal,
        best,
        error,
        float(significance),
        float(unscaled),
        float(p_value),
    )


def _error_inside(found: Fit, signal: np.ndarray, inside: np.ndarray) -> float:
    """The error of the background's total in the window, with the signal's strength free.

    Empty sidebands leave the fit no curvature to go by, so it is at least what one event there stands for.
    """
    slopes, exposure = found.background[inside] @ found.model.basis[inside], found.model.exposure
    least = exposure[inside].sum() / exposure[~inside].sum() if not inside.all() else 0.0
    return float(np.sqrt(max(slopes @ found.covariance(signal) @ slopes, least**2)))


def among_many(significance: float, n_tests: float) -> float:
    """The significance of the best of some independent tests, which allows for their number.

    >>> round(among_many(3.0, 17), 1)
    2.0
    """
    if significance > 30:  # 1 - p rounds to 1
        return float(-ndtri_exp(np.log(n_tests) + log_ndtr(-significance)))
    return float(ndtri_exp(n_tests * log_ndtr(significance)))
