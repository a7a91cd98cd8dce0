"""The columns that an estimator gets when the user names none. The truth is never among them."""

import warnings

import numpy as np
import pandas as pd

from jetlens.errors import JetlensWarning
from jetlens.io.vocabulary import is_bookkeeping
from jetlens.jets.observables import LABELS
from jetlens.store.store import Store

# With fewer jets than this for each of its values, a column can sort the labels by chance.
_JETS_PER_CLASS = 10


def default_features(atlas: Store) -> list[str]:
    """jetlens's own observables without the direction, or else a table's, without truth, ids and weights."""
    if atlas.has_constituents:
        return [name for name in atlas.observables if name in LABELS and name not in ("eta", "phi")]
    names, labels = [name for name in atlas.observables if not is_bookkeeping(name)], atlas.labels
    telling = [name for name in names if _gives_labels_away(atlas.column(name), labels)]
    if telling:
        message = (
            "Left out of the features, for giving the labels away or only counting the rows: "
            f"{', '.join(telling)}. Choose the features yourself with --features."
        )
        warnings.warn(message, JetlensWarning, stacklevel=2)
    return [name for name in names if name not in telling]


def _gives_labels_away(values: np.ndarray, labels: np.ndarray) -> bool:
    """Whether a column, whatever it is called, numbers the rows or names classes that each have one label."""
    values, labels = values[labels >= 0], labels[labels >= 0]
    if len(np.unique(labels)) < 2:
        return False
    # Samples are usually stacked one after another, so a row's number tells its sample.
    if np.isfinite(values).all() and (np.diff(values) == 1).mean() > 0.9:
        return True
    codes, classes = pd.factorize(values, use_na_sentinel=False)
    few = len(classes) <= max(len(values) // _JETS_PER_CLASS, 2)
    return few and len(np.unique(2 * codes + labels)) == len(classes)
