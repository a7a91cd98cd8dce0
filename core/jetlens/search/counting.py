"""Making events countable. The likelihood holds only if each event is independent and weighs the same."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from jetlens.errors import JetlensError
from jetlens.search.bins import REACH
from jetlens.search.result import Window

# Values so coarse that more than this share of the events agree by chance cannot show which are copies.
_MOST_BY_CHANCE = 0.01
_MOST_UNEXPLAINED = 0.05
_LEAST_KEPT = 0.1


def first_copies(features: pd.DataFrame, masses: np.ndarray, ids: np.ndarray | None = None) -> np.ndarray:
    """A mask of the events that repeat no earlier one, in the mass and in every feature.

    Coarse values repeat by chance, which is measured with the masses shuffled. Only the `ids` can then tell.

    >>> first_copies(pd.DataFrame({"a": [0.1, 0.2, 0.1]}), np.array([5.0, 6.0, 5.0])).tolist()
    [True, True, False]
    """
    rows = pd.util.hash_pandas_object(features, index=False).to_numpy()
    first = ~_repeats(rows, masses)
    if first.all() or _by_chance(rows[first], masses[first]) <= _MOST_BY_CHANCE * first.sum():
        return first
    first = np.ones(len(masses), bool) if ids is None else ~_repeats(rows, masses, ids)
    rows, masses = rows[first], masses[first]
    unexplained = _repeats(rows, masses).sum() - _by_chance(rows, masses)
    if _is_many(unexplained, len(masses)):
        raise JetlensError(
            f"About {unexplained:,} more events repeat another than chance would give, and their values are "
            "too coarse to tell which are copies. Give each event once, or add a column of event numbers."
        )
    return first


def refuse_rows_of_jets(masses: np.ndarray, ids: np.ndarray) -> None:
    """Rows with one event's number and mass would put it into its bin twice, and inflate any excess."""
    repeats = _repeats(ids, masses).sum()
    if _is_many(repeats, len(masses)) and _is_many(repeats - _by_chance(ids, masses), len(masses)):
        raise JetlensError(
            f"{repeats:,} rows have the event number and the mass of another, as the jets of one event do. "
            "Give one row for each event, or make an atlas of the jets with `jetlens build`."
        )


def _is_many(repeats: int, count: int) -> bool:
    return bool(repeats > _MOST_UNEXPLAINED * count + 5 * np.sqrt(count))


def _repeats(*columns: np.ndarray) -> np.ndarray:
    return pd.DataFrame(dict(enumerate(columns))).duplicated().to_numpy()


def _by_chance(rows: np.ndarray, masses: np.ndarray) -> int:
    return int(_repeats(rows, np.random.default_rng(0).permutation(masses)).sum())


def unweighted(
    weights: np.ndarray, masses: np.ndarray, windows: Sequence[Window] | None, seed: int
) -> np.ndarray:
    """A mask that keeps each event with a probability in proportion to its weight.

    What is left is an unweighted sample of the weighted distribution, so the training, the fit and the toys
    all hold for it exactly. Events too far from any `windows` to be fitted do not set the largest weight.
    """
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise JetlensError(
            "Some events have negative or missing weights, and a hunt counts events. Give unweighted ones."
        )
    inside = near = np.ones(len(masses), bool)
    if windows:
        (low, first_high), (_, high) = windows[0], windows[-1]
        reach = REACH * (first_high - low)
        inside, near = (masses >= low) & (masses <= high), (masses >= low - reach) & (masses <= high + reach)
    largest = weights[near].max()
    share = weights[inside].mean() / largest if largest else 0.0
    if share < _LEAST_KEPT:
        raise JetlensError(
            f"The events' weights are so uneven that an unweighted sample would keep only {share:.1%} of "
            "them. Leave out the events with the largest weights, or give unweighted ones."
        )
    return np.random.default_rng([seed, 6]).random(len(weights)) * largest < weights
