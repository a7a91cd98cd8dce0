"""Errors at many cuts from one pass over the jets.

Jets of one class that pass the same cuts pull in proportion to their weights, so one jet can stand for them
all. The events then enter only through how much weight each two such pools have in the same events.
"""

from dataclasses import dataclass, field

import numpy as np
from scipy import sparse

from jetlens.evaluation.pulls import Labelled


@dataclass(frozen=True, eq=False)
class Pooled(Labelled):
    """One jet for each pool. `together` sums, over the events, the product of their shares of two pools."""

    together: np.ndarray = field(kw_only=True, repr=False)

    def error(self, pulls: np.ndarray) -> float:
        return float(np.sqrt(np.maximum(pulls @ self.together @ pulls, 0)))


def pooled(jets: Labelled, scores: np.ndarray, thresholds: np.ndarray) -> tuple[Labelled, np.ndarray]:
    """Jets and scores that give the same efficiencies and errors at these thresholds, and at no others."""
    if jets.flat_in is not None:  # where each jet has a pull of its own
        return jets, scores
    edges = np.unique(thresholds.astype(scores.dtype))
    below = np.searchsorted(edges, scores)
    is_on_edge = np.append(edges, np.nan)[below] == scores
    bands = np.where(np.isnan(scores), 0, 1 + 2 * below + is_on_edge)
    # Weights of opposite signs are kept apart, so that no pool's cancel.
    rows = np.flatnonzero(jets.weights)
    pools, weights = (4 * bands + 2 * jets.signal + (jets.weights < 0))[rows], jets.weights[rows]
    totals = np.bincount(pools, weights)
    filled, members = np.flatnonzero(totals), np.empty(len(totals), np.intp)
    members[pools] = rows
    shares = sparse.csr_array((weights / totals[pools], (jets.events[rows], pools)))
    together = (shares.T @ shares).toarray()[np.ix_(filled, filled)]
    members = members[filled]
    return Pooled(jets.signal[members], totals[filled], np.arange(len(filled)), together=together), scores[
        members
    ]
