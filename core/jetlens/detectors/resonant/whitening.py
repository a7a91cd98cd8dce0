"""Removing the linear correlations among features, where that leaves them less dependent.

Density trees cut along the axes. They need thousands of cuts to follow a tilted Gaussian, and some of those
fall on the mass by chance, which buries a small signal.
"""

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.stats import differential_entropy

_CORRELATED = 5.0  # standard errors of a correlation coefficient
_LEAST_GAIN = 0.5  # the share of a Gaussian's gain that a group must reach
# Limits on a group's narrowest variance, which is 1 - |r| for a pair. A weak correlation costs few cuts, and
# may be the signal's own.
_DEGENERATE, _STRONG = 1e-10, 0.5


class Whitening:
    """Whitens each group of strongly correlated features, if its dependence is mostly linear.

    Of all whitenings, the symmetric one (ZCA) keeps each feature closest to what it was.
    """

    def __init__(self, table: np.ndarray):
        self.centre, self.spread = table.mean(axis=0), np.where(np.ptp(table, axis=0), table.std(axis=0), 1.0)
        scaled = (table - self.centre) / self.spread
        correlation = scaled.T @ scaled / len(table)
        count, group_of = connected_components(np.abs(correlation) > _CORRELATED / np.sqrt(len(table)))
        self.groups: list[tuple[np.ndarray, np.ndarray]] = []
        for columns in (np.flatnonzero(group_of == group) for group in range(count)):
            variances, axes = np.linalg.eigh(correlation[np.ix_(columns, columns)])
            if not _DEGENERATE < variances[0] < _STRONG:
                continue
            matrix = axes / np.sqrt(variances) @ axes.T
            # The dependence among columns is the sum of their entropies less their joint entropy, which a
            # linear map raises by its log determinant. For a Gaussian, that is all of the gain.
            linear = -np.log(variances).sum() / 2
            gain = _entropy(scaled[:, columns]) - _entropy(scaled[:, columns] @ matrix) + linear
            if gain > _LEAST_GAIN * linear:
                self.groups.append((columns, matrix))

    def apply(self, table: np.ndarray) -> np.ndarray:
        table = table.copy()
        for columns, matrix in self.groups:
            table[:, columns] = (table[:, columns] - self.centre[columns]) / self.spread[columns] @ matrix
        return table


def _entropy(table: np.ndarray) -> float:
    """The sum of the columns' entropies. A spike makes it -inf, so a discrete column is never mixed."""
    with np.errstate(divide="ignore"):
        return float(differential_entropy(table, method="vasicek").sum())
