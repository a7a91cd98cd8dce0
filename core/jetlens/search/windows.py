"""The search of one window: train a method, cut on its out-of-fold score, and fit what is left.

A feature that follows the mass would let the cut carve a bump out of smooth background. So that dependence is
removed first, and the window is refused if too much of it is left.
"""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri
from sklearn.base import clone

from jetlens.detectors.resonant.anode import TreeANODE
from jetlens.errors import JetlensWarning
from jetlens.search.bump import among_many, bend_gain, fit_bump
from jetlens.search.dependence import without_dependence
from jetlens.search.leftover import leftover
from jetlens.search.result import QUANTILES, HuntCut, HuntWindow, Leftover, Window, defined
from jetlens.search.settings import Plan

LEAST_PASSING = 10
_SIDEBAND_BINS = 4
_REGION_BINS = 8
_MOST_REPEATED = 0.05
# A check fails above this significance. A large signal spills into the sidebands and into the low scores, so
# the limit is a share of the excess's own significance where that is more.
_CHECK_LIMIT = 3.0
_SPILL_INTO_LOW_SCORES = 0.25
_SPILL_INTO_SIDEBANDS = 0.3
# A broad peak that stands well above its background has the shape of a bend too, so only an excess of up to
# this share of the background is ever put down to one.
_MOST_BEND = 0.25
_BEND_LIMIT = 4.0  # in deviance


def search_window(
    features: pd.DataFrame,
    masses: np.ndarray,
    window: Window,
    plan: Plan,
    described: pd.DataFrame | None = None,
    may_bend: bool = True,
) -> tuple[HuntWindow, np.ndarray]:
    """The window's tests, and for each event the share of its fold that outscores it, or NaN if unused."""
    rng, edges = np.random.default_rng(plan.seed), _edges(masses, window, plan.sideband_of(window))
    near = (masses >= edges[0]) & (masses <= edges[-1])
    table = given = features.to_numpy(np.float64)[near]
    if plan.remove_dependence:
        table = without_dependence(given, masses[near], window, rng)
    scores, folds, importances = _scored(features, table, masses, near, window, plan)
    ranks = np.full(len(masses), np.nan)
    ranks[near] = _ranks_in_fold(scores, folds, rng)

    effective = _effective_edges(masses[near], edges)
    centres, inside = (effective[:-1] + effective[1:]) / 2, bins_inside(edges, window)
    before, in_window = np.histogram(masses, edges)[0], (masses >= window[0]) & (masses < window[1])
    cuts, bends = [], []
    for efficiency in sorted({1.0, *plan.cuts}, reverse=True):
        if efficiency * near.sum() < LEAST_PASSING:
            continue
        passes, is_cut = ranks < efficiency, efficiency < 1
        counts = np.histogram(masses[passes], edges)[0]
        exposure, degree = (before, plan.degree) if is_cut else (np.diff(effective), plan.degree + 2)
        trained = is_cut and plan.detector is not None
        cut, bend = fitted(efficiency, counts, exposure, centres, inside, degree, trained)
        kept = {"tilt": _tilt(counts, before, inside), "tied": _tied(scores, folds, passes[near])}
        cuts.append(cut.but(quantiles=_quantiles(described, passes & in_window), **kept))
        bends.append(bend if may_bend else -np.inf)
    left = leftover(table, [repr(name) for name in features.columns], masses[near], ranks[near], window, rng)
    found = HuntWindow(
        window=window,
        edges=edges.tolist(),
        importances=importances,
        dependence_removed=tuple(map(str, features.columns[(table != given).any(axis=0)])),
        dependence_left=left,
        refusals=refusals(window, cuts, bends, left),
        cuts=tuple(cuts),
    )
    return found, ranks


def bins_inside(edges: np.ndarray, window: Window) -> np.ndarray:
    return (edges[:-1] >= window[0]) & (edges[1:] <= window[1])


def fitted(
    efficiency: float,
    counts: np.ndarray,
    exposure: np.ndarray,
    centres: np.ndarray,
    inside: np.ndarray,
    degree: int,
    trained: bool,
) -> tuple[HuntCut, float]:
    """One test, and the `bend_gain` of a slight excess.

    Each fold is cut by a model of the others, so a fluctuation that two folds share is counted in both. That
    doubles the variance at most, so a trained cut's significance is divided by sqrt(2).
    """
    fit = counts, exposure, centres, inside, degree
    bump = fit_bump(*fit)
    is_slight = bump.significance > _CHECK_LIMIT and bump.observed < (1 + _MOST_BEND) * bump.expected
    cut = HuntCut(
        efficiency=efficiency,
        counts=counts.tolist(),
        background=bump.background.tolist(),
        observed=bump.observed,
        expected=bump.expected,
        expected_error=defined(bump.error),
        counting_significance=bump.significance,
        significance=bump.significance / (2**0.5 if trained else 1.0),
        fit_p_value=defined(bump.fit_p_value),
    )
    return cut, bend_gain(*fit) if is_slight else -np.inf


def refusals(
    window: Window, cuts: list[HuntCut], bends: list[float], left: Leftover | None
) -> tuple[str, ...]:
    """Why a window's significances cannot be believed, and what to try."""
    counted = np.array([cut.counting_significance for cut in cuts])
    excess, reasons, where = counted.max(), [], "In {:g}-{:g}".format(*window)
    if left and (left.significance or 0) > max(_CHECK_LIMIT, _SPILL_INTO_LOW_SCORES * excess):
        reasons.append(
            f"{where}, {left.subject} depends on the mass among events that are not signal-like "
            f"({left.significance:.1f} sigma), which can fake a bump. Try a narrower window and "
            "sidebands, or leave out the features that follow the mass."
        )
    p_values = np.nan_to_num(np.array([cut.fit_p_value for cut in cuts], float), nan=1)
    if among_many(-ndtri(p_values.min()), len(cuts)) > max(_CHECK_LIMIT, _SPILL_INTO_SIDEBANDS * excess):
        reasons.append(
            f"{where}, the background fit with {cuts[p_values.argmin()].describe()} does not describe the "
            f"sidebands (p = {p_values.min():.1g}). Try a higher degree, narrower sidebands that "
            "avoid any threshold or other peak, or a wider window if the excess spills out of it."
        )
    # Chance can make a true peak look like a bend after one cut, but then another favours the bump.
    gains = np.array(bends)[counted > _CHECK_LIMIT]
    if len(gains) and gains.max() > _BEND_LIMIT and gains.min() > 0:
        reasons.append(
            f"{where}, a background that bends with the mass explains the excess better than a bump "
            "does. Try a higher degree, or a wider window if you expect a broad resonance."
        )
    return tuple(reasons)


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
    used = near | (not plan.remove_dependence or has_sidebands)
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
        count += np.count_nonzero(kept == lost.max(initial=-np.inf))
    return count / max(np.count_nonzero(passes), 1)


def _quantiles(described: pd.DataFrame | None, rows: np.ndarray) -> list[list[float | None]]:
    if described is None:
        return []
    values = described[rows].replace([np.inf, -np.inf], np.nan).quantile(list(QUANTILES))
    return [[defined(value) for value in column] for column in values.to_numpy().T]


def warn_of_copies(table: np.ndarray, masses: np.ndarray) -> None:
    """Discrete values repeat by chance, so the events are compared with the same at shuffled masses."""
    rows = pd.util.hash_pandas_object(pd.DataFrame(table), index=False).to_numpy()
    repeated, by_chance = (
        pd.DataFrame({"row": rows, "mass": each}).duplicated().sum()
        for each in (masses, np.random.default_rng(0).permutation(masses))
    )
    if repeated - by_chance > _MOST_REPEATED * len(masses):
        message = (
            f"{repeated:,} of the {len(masses):,} events repeat an earlier one, which inflates every "
            "significance. Give each event once."
        )
        warnings.warn(message, JetlensWarning, stacklevel=3)


def _edges(masses: np.ndarray, window: Window, width: float) -> np.ndarray:
    low, high = window
    values = np.unique(masses)
    least, most = values[0], values[-1]
    # If the range was cut before the masses were rounded, its first and last values are only partly filled.
    if _is_rounded(values, masses) and values[1] < low and values[-2] > high:
        least, most = values[1], values[-2]
    lower = np.linspace(max(low - width, least), low, _SIDEBAND_BINS + 1)
    upper = np.linspace(high, min(high + width, most), _SIDEBAND_BINS + 1)
    return np.concatenate([lower[:-1], np.linspace(low, high, _REGION_BINS + 1), upper[1:]])


def _is_rounded(distinct: np.ndarray, masses: np.ndarray) -> bool:
    return len(distinct) < len(masses) / 2


def _effective_edges(masses: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Where the bins really part. Between rounded masses that is midway, or a bin would seem over-full."""
    values = np.unique(masses)
    if not _is_rounded(values, masses):
        return edges
    gaps = np.diff(values)
    parts = np.concatenate([values[:1] - gaps[0] / 2, values[:-1] + gaps / 2, values[-1:] + gaps[-1] / 2])
    moved = parts[[*np.searchsorted(values, edges[:-1]), len(values)]]
    # A wider gap is an empty stretch of the spectrum, and no effect of rounding.
    step = np.median(gaps)
    return np.clip(moved, edges - step, edges + step)


def _ranks_in_fold(scores: np.ndarray, folds: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The share of an event's fold that outranks it, since each fold's model has its own scale.

    Ties are broken at random: trees give many, and a file may be sorted by mass.
    """
    ranks = np.empty(len(scores))
    for fold in np.unique(folds):
        rows = rng.permutation(np.flatnonzero(folds == fold))
        ranks[rows[np.argsort(-scores[rows], kind="stable")]] = (np.arange(len(rows)) + 0.5) / len(rows)
    return ranks
