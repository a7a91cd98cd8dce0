"""The search of one window: train a method, cut on its out-of-fold score, and fit what is left.

A feature that follows the mass would let the cut carve a bump out of smooth background. So that dependence is
removed first, and the window is refused if too much of it is left.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from jetlens.detectors.resonant.anode import TreeANODE
from jetlens.detectors.resonant.regions import LEAST_EVENTS
from jetlens.search import peak
from jetlens.search.bins import REACH, Bins, describable
from jetlens.search.dependence import without_dependence
from jetlens.search.leftover import leftover
from jetlens.search.peak import Spectrum
from jetlens.search.result import QUANTILES, HuntCut, HuntWindow, Leftover, Window, defined
from jetlens.search.settings import Plan

LEAST_PASSING = 10
# The check of the dependence fails above this significance. A large signal spills into the low scores, so the
# limit is a share of the excess's own significance where that is more.
_CHECK_LIMIT = 3.0
_SPILL_INTO_LOW_SCORES = 0.25


def bins_to_try(masses: np.ndarray, window: Window, plan: Plan) -> list[Bins]:
    """All the range that can be described, and then only the sidebands, if they are narrower."""
    (low, high), share = window, plan.peak_share(window)
    reach = min(plan.sideband or np.inf, REACH * (high - low))
    whole = Bins.around(masses, window, reach, share)
    widest = describable(whole, whole.counts(masses), plan.degree)
    inner = 0.5 + plan.sideband_of(window) / (high - low)
    narrow = widest.within(-inner, inner)
    if not _is_filled(narrow, masses):  # Leaving the break out would leave nothing to learn from.
        found = widest.inside or next(reversed(widest.avoided), None)
        return [
            replace(Bins.around(masses, window, min(plan.sideband_of(window), reach), share), inside=found)
        ]
    return [widest] if len(narrow.edges) == len(widest.edges) else [widest, narrow]


def _is_filled(bins: Bins, masses: np.ndarray) -> bool:
    held = masses[bins.holds(masses)]
    return bool(
        min(np.count_nonzero(held < bins.window[0]), np.count_nonzero(held > bins.window[1])) >= LEAST_EVENTS
    )


def search_window(
    features: pd.DataFrame,
    masses: np.ndarray,
    choices: list[Bins],
    plan: Plan,
    described: pd.DataFrame | None = None,
) -> tuple[HuntWindow, np.ndarray, Bins]:
    """Search in the first of these bins over which the dependence on the mass can be removed.

    Returns the tests, the share of its fold that outscores each event, or NaN if it is unused, and the bins.
    """
    for bins in choices:
        found, ranks = _search(features, masses, bins, plan, described)
        if not found.refusals:
            break
    if bins is not choices[0]:
        note = (
            f"{_where(bins)}, only the sidebands were fitted, since the features follow the mass further out."
        )
        found = found.but(notes=(*found.notes, note))
    return found, ranks, bins


def _search(
    features: pd.DataFrame, masses: np.ndarray, bins: Bins, plan: Plan, described: pd.DataFrame | None
) -> tuple[HuntWindow, np.ndarray]:
    rng, window, near = np.random.default_rng(plan.seed), bins.window, bins.holds(masses)
    table = given = features.to_numpy(np.float64)[near]
    if plan.remove_dependence:
        table = without_dependence(given, masses[near], window, rng)
    scores, folds, importances = _scored(features, table, masses, near, window, plan)
    ranks = np.full(len(masses), np.nan)
    ranks[near] = _ranks_in_fold(scores, folds, rng)

    side = plan.sideband_of(window)
    sidebands = max(window[0] - side, bins.edges[0]), min(window[1] + side, bins.edges[-1])
    learned_from = np.count_nonzero((masses >= sidebands[0]) & (masses <= sidebands[1]))
    made = sorted({1.0, *(cut for cut in plan.cuts if cut * learned_from >= LEAST_PASSING)}, reverse=True)
    counts = {cut: bins.counts(masses[ranks < cut]) for cut in made}
    control = bins.counts(masses[(ranks >= peak.CONTROL[0]) & (ranks < peak.CONTROL[1])])
    in_window, cuts = (masses >= window[0]) & (masses < window[1]), []
    for cut in fit_cuts(bins, counts, control, plan):
        passes = ranks < cut.efficiency
        tied = _tied(scores, folds, passes[near])
        cuts.append(cut.but(quantiles=_quantiles(described, passes & in_window), tied=tied))
    left = leftover(table, [repr(name) for name in features.columns], masses[near], ranks[near], window, rng)
    found = HuntWindow(
        window=window,
        edges=bins.edges.tolist(),
        sidebands=sidebands,
        peak_width=plan.peak_share(window) * (window[1] - window[0]),
        notes=_notes(bins),
        importances=importances,
        dependence_removed=tuple(map(str, features.columns[(table != given).any(axis=0)])),
        dependence_left=left,
        refusals=_refusals(bins, cuts, left),
        cuts=tuple(cuts),
    )
    return found, ranks


def fit_cuts(
    bins: Bins, counts: Mapping[float, np.ndarray], control: np.ndarray, plan: Plan
) -> list[HuntCut]:
    """The test of the counts after each cut, the first of which keeps all. `control` counts `CONTROL`."""
    before, width, inside = counts[1.0], plan.peak_share(bins.window), bins.in_window
    seen, trained, cuts = peak.seen_bend(bins.places, control, before, width), plan.detector is not None, []
    for efficiency, kept in counts.items():
        if efficiency == 1:
            bend, spectrum = None, Spectrum.uncut(bins.places, kept, plan.degree)
        else:
            bend = peak.allowed_bend(efficiency, seen)
            spectrum = Spectrum.cut(bins.places, kept, before, bend, plan.degree, trained, bins.has_step)
        found = peak.find_peak(spectrum, width)
        background, signal = spectrum.in_events(found.fit.background), spectrum.in_events(found.signal)
        cut = HuntCut(
            efficiency=efficiency,
            counts=kept.tolist(),
            background=background.tolist(),
            signal=signal.tolist(),
            peak=bins.mass_at(found.place),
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
            counted = peak.counting_significance(bins.places, kept, before, plan.degree, width)
            cut = cut.but(counting_significance=counted)
        elif bins.inside:
            cut = cut.but(significance=None, counting_significance=None, peak=None)
        cuts.append(cut)
    return cuts


def count_tests(cuts: Sequence[HuntCut], plan: Plan, window: Window) -> int:
    """Each cut that was tested is a look at each place of the peak."""
    return len(peak.places_of_peaks(plan.peak_share(window))) * sum(
        cut.significance is not None for cut in cuts
    )


def _where(bins: Bins) -> str:
    return "In {:g}-{:g}".format(*bins.window)


def _notes(bins: Bins) -> tuple[str, ...]:
    if bins.inside:
        return (f"{_where(bins)}, the spectrum has {bins.describe(bins.inside)}, so only cuts are tested.",)
    if bins.avoided:
        span = f"from {bins.edges[0]:.4g} to {bins.edges[-1]:.4g}"
        return (f"{_where(bins)}, the fit runs {span}, clear of {bins.describe(bins.avoided[0])}.",)
    return ()


def _refusals(bins: Bins, cuts: list[HuntCut], left: Leftover) -> tuple[str, ...]:
    """Why a window's significances cannot be believed, and what to try."""
    if all(cut.significance is None for cut in cuts):
        return (
            f"{_where(bins)}, no test can be made. Move the window, or give a cut that keeps more events.",
        )
    excess = max(cut.counting_significance or 0.0 for cut in cuts)
    if len(cuts) > 1 and (left.significance or 0.0) > max(_CHECK_LIMIT, _SPILL_INTO_LOW_SCORES * excess):
        return (
            f"{_where(bins)}, {left.subject} depends on the mass among events that are not signal-like "
            f"({left.significance:.1f} sigma), which can fake a bump. Try a narrower window and "
            "sidebands, or leave out the features that follow the mass.",
        )
    return ()


def _scored(
    features: pd.DataFrame,
    table: np.ndarray,
    masses: np.ndarray,
    near: np.ndarray,
    window: Window,
    plan: Plan,
) -> tuple[np.ndarray, np.ndarray, tuple[float, ...] | None]:
    """The scores and folds of the `near` events, whose features are `table`, and the importances."""
    if plan.detector is None:
        return table[:, 0], np.zeros(len(table), int), None
    model = clone(plan.detector).set_params(signal_region=window, random_state=plan.seed)
    has_sidebands = "sideband_width" in model.get_params()
    if has_sidebands:
        model.set_params(sideband_width=plan.sideband_of(window))
    # A removal holds only where it was learned, and a method with no sidebands would look further.
    used = near | (not plan.remove_dependence and not has_sidebands)
    given = pd.DataFrame(features.to_numpy(np.float64), columns=features.columns, copy=True)
    given.loc[near] = table
    scores = _out_of_fold(model, given[used], masses[used])
    importances = getattr(model, "feature_importances_", None)
    return scores[near[used]], model.folds_[near[used]], None if importances is None else importances.tolist()


def _out_of_fold(model: Any, X: Any, masses: np.ndarray) -> np.ndarray:
    model.fit(X, masses)
    # A score that used each event's own mass would carve a peak out of any spectrum.
    if isinstance(model, TreeANODE):
        return model.score_samples(X, masses, at_centre=True)
    return model.score_samples(X)


def _tilt(counts: np.ndarray, before: np.ndarray, inside: np.ndarray) -> float | None:
    """The pass rate of the upper sideband over that of the lower."""
    lower = np.cumsum(inside) == 0
    upper = ~lower & ~inside
    numerator = counts[upper].sum() * before[lower].sum()
    denominator = counts[lower].sum() * before[upper].sum()
    return float(numerator / denominator) if denominator else None


def _tied(scores: np.ndarray, folds: np.ndarray, passes: np.ndarray) -> float:
    """The share of the passing events whose score an event that fails has too."""
    count = 0
    for fold in np.unique(folds):
        kept, lost = scores[(folds == fold) & passes], scores[(folds == fold) & ~passes]
        count += int(np.count_nonzero(kept == lost.max(initial=-np.inf)))
    return count / max(int(passes.sum()), 1)


def _quantiles(described: pd.DataFrame | None, rows: np.ndarray) -> list[list[float | None]]:
    if described is None:
        return []
    values = described[rows].replace([np.inf, -np.inf], np.nan).quantile(list(QUANTILES))
    return [[defined(value) for value in column] for column in values.to_numpy().T]


def _ranks_in_fold(scores: np.ndarray, folds: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The share of an event's fold that outranks it, since each fold's model has its own scale.

    Ties are broken at random: trees give many, and a file may be sorted by mass.
    """
    ranks = np.empty(len(scores))
    for fold in np.unique(folds):
        rows = rng.permutation(np.flatnonzero(folds == fold))
        ranks[rows[np.argsort(-scores[rows], kind="stable")]] = (np.arange(len(rows)) + 0.5) / len(rows)
    return ranks
