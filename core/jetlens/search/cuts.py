"""Counting the events that each cut keeps, and fitting a peak to them."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from jetlens.search import peak
from jetlens.search.bins import Bins
from jetlens.search.peak import Spectrum
from jetlens.search.result import HuntCut, Window, defined
from jetlens.search.settings import Plan

LEAST_PASSING = 10
_BROADER = 1.6


def sidebands_of(bins: Bins, plan: Plan) -> Window:
    """The outer ends of the range that a method learns from."""
    side = plan.sideband_of(bins.window)
    return max(bins.window[0] - side, bins.edges[0]), min(bins.window[1] + side, bins.edges[-1])


def possible_cuts(bins: Bins, masses: np.ndarray, plan: Plan) -> list[float]:
    """Those of the plan that leave enough events in the window and its sidebands, loosest first."""
    low, high = sidebands_of(bins, plan)
    count = np.count_nonzero((masses >= low) & (masses <= high))
    return sorted({cut for cut in plan.cuts if cut < 1 and cut * count >= LEAST_PASSING}, reverse=True)


def cut_and_fit(
    bins: Bins,
    masses: np.ndarray,
    ranks: np.ndarray,
    cuts: Iterable[float],
    plan: Plan,
    frozen: HuntCut | None = None,
) -> list[HuntCut]:
    """The test with no cut, and then that after each of the `cuts`. An event with no rank is not counted."""
    counts = {cut: bins.counts(masses[ranks < cut]) for cut in (1.0, *cuts)}
    control = bins.counts(masses[(ranks >= peak.CONTROL[0]) & (ranks < peak.CONTROL[1])])
    return fit_cuts(bins, counts, control, plan, frozen)


def fit_cuts(
    bins: Bins,
    counts: Mapping[float, np.ndarray],
    control: np.ndarray,
    plan: Plan,
    frozen: HuntCut | None = None,
) -> list[HuntCut]:
    """The test of the counts after each cut, the first of which keeps all. `control` counts `CONTROL`.

    The peak is that of a `frozen` test, or else the one that fits best.
    """
    places, widths = _peak_of(frozen, bins) if frozen else peaks_to_try(plan, bins.window)
    before, width, inside = counts[1.0], plan.peak_share(bins.window), bins.in_window
    seen, trained, cuts = peak.seen_bend(bins.places, control, before, width), plan.detector is not None, []
    for efficiency, kept in counts.items():
        if efficiency == 1:
            bend, spectrum = None, Spectrum.uncut(bins.places, kept, plan.degree)
        else:
            bend = peak.allowed_bend(efficiency, seen)
            spectrum = Spectrum.cut(bins.places, kept, before, bend, plan.degree, trained, bins.has_step)
        found = peak.find_peak(spectrum, places, widths)
        background, signal = spectrum.in_events(found.fit.background), spectrum.in_events(found.signal)
        cut = HuntCut(
            efficiency=efficiency,
            counts=kept.tolist(),
            background=background.tolist(),
            signal=signal.tolist(),
            peak=bins.mass_at(found.place),
            peak_width=found.width * np.ptp(bins.window),
            bend=bend,
            observed=int(kept[inside].sum()),
            expected=background[inside].sum(),
            expected_error=defined(found.error),
            counting_significance=found.significance,
            significance=found.significance,
            fit_p_value=defined(found.fit_p_value),
            tilt=_tilt(kept, before, inside),
        )
        if efficiency < 1:
            counted = peak.counting_significance(bins.places, kept, before, plan.degree, places, widths)
            cut = cut.but(counting_significance=counted)
        elif bins.inside:
            cut = cut.but(significance=None, counting_significance=None, peak=None)
        cuts.append(cut)
    return cuts


def peaks_to_try(plan: Plan, window: Window) -> tuple[np.ndarray, np.ndarray]:
    """The place and the width of each, in widths of the window."""
    width = plan.peak_share(window)
    places, widths = peak.places_of_peaks(width), [width, _BROADER * width] if plan.broad_too else [width]
    return np.tile(places, len(widths)), np.repeat(widths, len(places))


def count_tests(cuts: Sequence[HuntCut], plan: Plan, window: Window) -> int:
    """Each cut that was tested is one test for each peak."""
    return len(peaks_to_try(plan, window)[0]) * sum(cut.significance is not None for cut in cuts)


def _peak_of(cut: HuntCut, bins: Bins) -> tuple[np.ndarray, np.ndarray]:
    assert cut.peak is not None and cut.peak_width is not None
    return np.array([bins.place_of(cut.peak)]), np.array([cut.peak_width / np.ptp(bins.window)])


def _tilt(counts: np.ndarray, before: np.ndarray, inside: np.ndarray) -> float | None:
    """The pass rate of the upper sideband over that of the lower."""
    lower = np.cumsum(inside) == 0
    upper = ~lower & ~inside
    numerator = counts[upper].sum() * before[lower].sum()
    denominator = counts[lower].sum() * before[upper].sum()
    return float(numerator / denominator) if denominator else None
