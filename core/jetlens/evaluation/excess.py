"""Observed against expected in each of many cells, with a significance that allows for their number.

A cell is any class of jets: a part of the map, or a kind. The expectation is a weighted sample of finite
size, either another sample or the sidebands of a mass window.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import betainc, log_ndtr, ndtri, ndtri_exp, xlogy

from jetlens.errors import JetlensError

_TINY = 1e-290  # a smaller p-value loses its digits
_MOST_BEND = 2.33  # standard deviations, which chance exceeds once in a hundred
_MOST_PULL = 2.0
_FULL_CELL = 20
BENT = (
    "No significance is given, because the sidebands cannot predict the window: these jets change with the "
    "mass along a curve, or a very large signal spills into the sidebands."
)


@dataclass(frozen=True, eq=False)
class Excess:
    """One value for each cell. `significance` is local, negative for a deficit and NaN in an empty cell.

    `scale` is the factor by which the expected sample's weights were multiplied. If there is a `doubt`, the
    expectation failed a check, and the significances are not valid.
    """

    observed: np.ndarray
    observed_error: np.ndarray
    expected: np.ndarray
    expected_error: np.ndarray
    significance: np.ndarray
    scale: float = 1.0
    doubt: str = ""

    @property
    def n_cells(self) -> int:
        return int(np.isfinite(self.significance).sum())

    def global_significance(self, searches: int = 1) -> np.ndarray:
        """Each cell's significance, given that every cell of this many `searches` could have stood out.

        The p-value is multiplied by the number of cells, and by two since a deficit counts too. That is
        Bonferroni's bound, which holds however the cells are correlated. It is 0 for a p-value over a half.
        """
        trials = 2 * max(self.n_cells, 1) * searches
        log_p = np.log(trials) + log_ndtr(-np.abs(self.significance))
        return np.sign(self.significance) * significance_of(log_p) + 0.0


def significance_of(log_p: np.ndarray) -> np.ndarray:
    """The standard deviations beyond which a normal distribution has this probability, and never below 0."""
    return np.abs(ndtri_exp(np.minimum(log_p, np.log(0.5))))


@dataclass(frozen=True, eq=False)
class _Sum:
    """The events' positive weights in each cell. `typical` is sum w² / sum w over the whole sample."""

    total: np.ndarray
    variance: np.ndarray
    typical: float

    @classmethod
    def of(cls, cells: np.ndarray, weights: np.ndarray, n_cells: int, counted: np.ndarray) -> "_Sum":
        kept = counted & (cells >= 0)
        total, variance = (np.bincount(cells[kept], weights[kept] ** power, n_cells) for power in (1, 2))
        typical = float(weights @ weights / weights.sum()) if weights.any() else 0.0
        return cls(total.astype(float), variance.astype(float), typical)

    def as_counts(self, systematic: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
        """The Poisson count, and the weight of one count, that have this sum and at least this variance.

        A cell that happens to hold none of the sample's heavy events would seem more precise than it is,
        so the weight of a count is never less than the whole sample's.
        """
        total = np.where(self.total > 0, self.total, np.inf)
        unit = np.maximum(self.variance / total, self.typical) + np.square(systematic) / total
        return self.total / unit, unit


def against_sample(
    cells: np.ndarray,
    n_cells: int,
    is_observed: np.ndarray,
    weights: np.ndarray,
    events: np.ndarray | None = None,
    normalise: bool = True,
) -> Excess:
    """The jets that are `is_observed` against all the others. A cell of -1 is none.

    With `normalise`, the others are scaled to the same total weight, so that only shapes are compared.
    Jets with the same number in `events` fluctuate together.

    >>> cells = np.repeat([0, 1, 0, 1], [100, 160, 1000, 1000])
    >>> weights = np.repeat([1, 0.1], [260, 2000])
    >>> found = against_sample(cells, 2, weights == 1, weights, normalise=False)
    >>> found.expected.round(), found.significance.round(1), found.global_significance().round(1)
    (array([100., 100.]), array([0. , 5.2]), array([0. , 4.9]))
    """
    weights = np.asarray(weights, float)
    totals = weights[is_observed].sum(), weights[~is_observed].sum()
    for name, total in zip(("observed", "expected"), totals, strict=True):
        if not total > 0:
            raise JetlensError(f"The {name} jets have no positive total weight, so nothing can be compared.")
    scale = totals[0] / totals[1] if normalise else 1.0
    weights = np.where(is_observed, weights, scale * weights)
    found = _compared(cells, n_cells, is_observed, weights, np.ones(len(cells), bool), events, 0.0)
    return replace(found, scale=float(scale))


def against_sidebands(
    cells: np.ndarray,
    n_cells: int,
    masses: np.ndarray,
    window: tuple[float, float],
    passed: np.ndarray,
    events: np.ndarray | None = None,
) -> Excess:
    """The jets in a mass window that `passed` a cut, against those on either side of the window.

    The share of all jets that pass and lie in a cell is interpolated linearly between the two sidebands, so
    a cell that steadily fills or empties with the mass is no excess. What a line misses is of the second
    order in that drift, and its square is added to the error. If the sidebands show that the cells
    bend with the mass by more than that, the result has a `doubt`.
    """
    below, above = masses < window[0], masses >= window[1]
    inside = ~below & ~above
    if not (below.any() and inside.any() and above.any()):
        raise JetlensError("The window or one of its sidebands holds none of these jets.")
    low, middle, high = (masses[part].mean(dtype=float) for part in (below, inside, above))
    along = (middle - low) / (high - low)
    per_jet = inside.sum() * np.array([1 - along, along]) / [below.sum(), above.sum()]
    weights = np.select([below, above], list(per_jet), 1.0)

    def compared(counted: np.ndarray) -> tuple[Excess, np.ndarray]:
        sides = (below, above)
        counts = np.array(
            [np.bincount(cells[at & counted & (cells >= 0)], minlength=n_cells) for at in sides]
        )
        expected, drift = per_jet @ counts, _squared_drift(counts, np.sum(sides, axis=1))
        # A peak that moves has no slope at its top, where a line misses most. Its flanks show that it moves.
        overall = max(float(expected @ drift / expected.sum()), 0.0) if expected.any() else 0.0
        systematic = expected * (drift.clip(0) + overall)
        return _compared(cells, n_cells, inside, weights, counted, events, systematic), systematic

    uncut, systematic = compared(np.ones(len(cells), bool))
    bend = _bend(cells, (masses - middle) / (high - low), inside, uncut.significance, systematic)
    return replace(compared(passed)[0], doubt=BENT if bend > _MOST_BEND else "")


def _bend(
    cells: np.ndarray, masses: np.ndarray, inside: np.ndarray, pulls: np.ndarray, systematic: np.ndarray
) -> float:
    """How surely the window's `pulls` follow the curvature within the sidebands, in standard deviations.

    A background that moves along a curve does this in many cells. A signal also spills into the sidebands,
    but in few cells, and no cell's pull counts for more than two.
    """
    line = np.linalg.lstsq(np.vander(masses[~inside], 2), masses[~inside] ** 2)[0]
    off_line = masses**2 - np.polyval(line, masses)
    spread = np.sum(off_line[~inside] ** 2)
    if spread < 1e-12:  # each sideband has a single mass
        return 0.0
    # Summed over a cell's jets, these give what a parabola would add to its count in the window.
    weights, kept = off_line * off_line[inside].sum() / spread, ~inside & (cells >= 0)
    added = np.bincount(cells[kept], weights[kept], len(pulls))
    shares = np.bincount(cells[cells >= 0], minlength=len(pulls)) / len(cells)
    error = np.sqrt(shares * np.sum(weights[~inside] ** 2) + systematic**2)
    says = np.nan_to_num(pulls).clip(-_MOST_PULL, _MOST_PULL)
    # Pulls that are smaller than chance would make them lie within the error already.
    size = max(says @ says, 0.8 * np.sum(shares * len(cells) > _FULL_CELL), 1)
    return float(says @ (added / np.where(error > 0, error, np.inf)) / np.sqrt(size))


def _squared_drift(counts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The square of each cell's asymmetry between the two sidebands, less what chance alone would give."""
    shares, variances = counts / sizes[:, None], counts / sizes[:, None] ** 2
    both = np.where(counts.any(axis=0), shares.sum(axis=0), np.inf)
    return ((shares[1] - shares[0]) ** 2 - variances.sum(axis=0)) / both**2


def _compared(
    cells: np.ndarray,
    n_cells: int,
    is_observed: np.ndarray,
    weights: np.ndarray,
    counted: np.ndarray,
    events: np.ndarray | None,
    systematic: np.ndarray | float,
) -> Excess:
    if events is not None and np.bincount(events).max() > 1:
        key = ((events.astype(np.int64) * (n_cells + 1) + cells + 1) * 2 + is_observed) * 2 + counted
        _, first, group = np.unique(key, return_index=True, return_inverse=True)
        cells, is_observed, counted = cells[first], is_observed[first], counted[first]
        weights = np.bincount(group, weights)

    def summed(which: np.ndarray, values: np.ndarray) -> _Sum:
        return _Sum.of(cells[which], values[which], n_cells, counted[which])

    observed, expected = summed(is_observed, weights), summed(~is_observed, weights)
    # A negative weight counts for the other side, which leaves two sums that can be taken for counts.
    raises = is_observed == (weights > 0)
    more, fewer = summed(raises, np.abs(weights)), summed(~raises, np.abs(weights))
    significance = _significance(*more.as_counts(0.0), *fewer.as_counts(systematic))
    return Excess(
        observed.total,
        np.sqrt(observed.variance),
        expected.total,
        np.sqrt(expected.variance + np.square(systematic)),
        np.where(more.total + fewer.total > 0, significance, np.nan),
    )


def _significance(n: np.ndarray, n_unit: np.ndarray, m: np.ndarray, m_unit: np.ndarray) -> np.ndarray:
    """The exact test that two Poisson counts, of these weights, have the same weighted mean.

    Given their sum, the first is binomial. It is Z_Bi of Cousins, Linnemann and Tucker.
    """
    share, rest = m_unit / (n_unit + m_unit), n_unit / (n_unit + m_unit)
    return _one_sided(n, m, share, rest) - _one_sided(m, n, rest, share)


def _one_sided(n: np.ndarray, m: np.ndarray, share: np.ndarray, rest: np.ndarray) -> np.ndarray:
    p = np.where(n > 0, betainc(np.maximum(n, _TINY), m + 1, share), 1.0)
    total = np.maximum(n + m, _TINY)
    # So far out, the likelihood ratio gives the same answer.
    ratio = 2 * (xlogy(n, n / (total * share)) + xlogy(m, m / (total * rest)))
    return np.where(p > _TINY, -ndtri(p.clip(_TINY, 0.5)), np.sqrt(ratio.clip(0)))
