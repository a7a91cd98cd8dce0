"""Explaining an excess: how much of it is left when a group of features is shuffled among the events."""

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from jetlens.search.cuts import cut_and_fit
from jetlens.search.features import PARTICLES, group_of
from jetlens.search.looks.look import Data
from jetlens.search.looks.window import Searched

_ALIKE = 0.8  # as a rank correlation
_MOST_ROWS = 20_000
_NAMED = 2


def shuffled_significances(data: Data, searched: Searched) -> tuple[float, dict[str, float]]:
    """The local significance with nothing shuffled, and with each group shuffled, the lowest first.

    The model, the cut and the peak stay as they are.
    """
    scored, plan, cut = searched.scored, searched.plan, searched.found.best_cut
    inputs = scored.table

    def significance(changed: pd.DataFrame) -> float:
        ranks = np.where(data.held, np.nan, scored.ranks(scored.rescore(changed)))
        *_, test = cut_and_fit(searched.bins, data.masses, ranks, [cut.efficiency], plan, cut)
        return test.significance or 0.0

    order, found = np.random.default_rng([plan.seed, 7]).permutation(len(inputs)), {}
    for group, names in groups(inputs).items():
        found[group] = significance(inputs.assign(**{name: inputs[name].to_numpy()[order] for name in names}))
    return significance(inputs), dict(sorted(found.items(), key=lambda each: each[1]))


def groups(table: pd.DataFrame) -> dict[str, list[str]]:
    """Features that say much the same go together, since each would stand in for the other."""
    found: dict[str, list[str]] = {}
    for name in filter(PARTICLES.__contains__, table):
        found.setdefault(group_of(name), []).append(name)
    own = table[[name for name in table if name not in PARTICLES]]
    clusters = np.ones(own.shape[1])
    if own.shape[1] > 1:
        likeness = own.iloc[:: len(own) // _MOST_ROWS + 1].rank().corr().abs().fillna(0).to_numpy()
        tree = linkage(squareform((1 - likeness).clip(0), checks=False), "average")
        clusters = fcluster(tree, 1 - _ALIKE, "distance")
    for cluster in pd.unique(clusters):
        names = list(own.columns[clusters == cluster])
        more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
        found[", ".join(names[:_NAMED]) + more] = names
    return found
