"""A set of detectors as one score."""

import numpy as np

from jetlens.errors import JetlensError
from jetlens.evaluation.folds import background_or_unlabelled
from jetlens.evaluation.ranks import background_ranks
from jetlens.index.members import mask
from jetlens.measures.resolved import ResolvedView


def combined_name(resolved: ResolvedView) -> str:
    if len(resolved.detectors) < 2:
        raise JetlensError("A combination needs at least two different detectors.")
    return "_or_".join(resolved.detectors) + ("_flat" if resolved.view.flat else "")


def combined_score(resolved: ResolvedView) -> tuple[np.ndarray, str]:
    """Each jet's highest rank among the scope's background by any chosen detector, and that in words."""
    store, index, names = resolved.store, resolved.index, resolved.detectors
    reason = resolved.why_not_flat(names)
    if reason:
        raise JetlensError(reason)
    background = background_or_unlabelled(store.labels) & mask(index, resolved.scope)
    weights, jets = store.column("weight"), resolved.describe(resolved.scope)
    if not weights[background].sum() > 0:
        raise JetlensError(f"There is no background with weight among {jets}, to rank the scores by.")
    combined = np.full(len(store), np.nan)
    for name in names:
        # Each has its own seed, or two detectors would let the same tied jets pass.
        scores, seed = index.read(index.score_column(name)), store.detectors.index(name)
        combined = np.fmax(combined, background_ranks(scores, background, weights, seed))
    flat = f", each made {index.flattening.describe()}," if index.flattening else ""
    return combined, f"the highest rank of {' or '.join(names)}{flat} among the background of {jets}"
