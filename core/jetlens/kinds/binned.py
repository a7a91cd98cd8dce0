"""Kinds for jets that have no constituents: the cells of a grid in a few observables."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from jetlens.arrays import aligned, as_floats, as_scores
from jetlens.errors import JetlensError

MAX_KINDS = 10_000


def bin_observables(observables: Any, bins: Any) -> pd.Series:
    """Each jet's cell as a label. The categories are all the cells, in the order of the grid."""
    columns = _named_columns(observables)
    chosen = bins if isinstance(bins, Mapping) else dict.fromkeys(columns, bins)
    if set(chosen) != set(columns):
        raise JetlensError(f"Give bins for each of {', '.join(map(str, columns))}, and for nothing else.")
    n = len(next(iter(columns.values())))
    codes, missing, names = np.zeros(n, np.int64), np.zeros(n, bool), []
    for name, column in columns.items():
        values = as_scores(column, str(name), n).astype(float)
        edges = _edges(values, chosen[name], str(name))
        names.append(_bin_names(str(name), edges))
        if np.prod([len(each) for each in names]) > MAX_KINDS:
            raise JetlensError(f"These bins make more than {MAX_KINDS:,} kinds. Use fewer.")
        missing |= ~((values >= edges[0]) & (values <= edges[-1]))
        codes = codes * len(names[-1]) + np.searchsorted(edges[1:-1], values, side="right")
    labels = [", ".join(parts) for parts in itertools.product(*names)]
    index = next((column.index for column in columns.values() if isinstance(column, pd.Series)), None)
    return pd.Series(
        pd.Categorical.from_codes(np.where(missing, -1, codes), pd.Index(labels)), index, name="kind"
    )


def _named_columns(observables: Any) -> dict[Any, Any]:
    if isinstance(observables, pd.Series):
        observables = observables.to_frame()
    if isinstance(observables, Mapping | pd.DataFrame):
        given = {str(name): column for name, column in observables.items()}
        columns = dict(zip(observables.keys(), aligned(**given), strict=False))
    else:
        table = as_floats(observables, "observables")
        rows = table.T if table.ndim == 2 else [table]
        columns = {f"column {number}": column for number, column in enumerate(rows)}
    if not columns:
        raise JetlensError("Give at least one observable to bin.")
    return columns


def _edges(values: np.ndarray, bins: Any, name: str) -> np.ndarray:
    if isinstance(bins, int | np.integer) and 1 <= bins <= MAX_KINDS:
        if not np.isfinite(values).any():
            raise JetlensError(f"{name} has no finite values to bin.")
        low, high = np.percentile(values[np.isfinite(values)], [1, 99])
        return np.concatenate([[-np.inf], np.unique(np.linspace(low, high, bins + 1)[1:-1]), [np.inf]])
    edges = as_floats(bins, f"The bins of {name}").astype(float)
    if edges.ndim != 1 or not 2 <= len(edges) <= MAX_KINDS + 1 or not (edges[1:] > edges[:-1]).all():
        raise JetlensError(f"The bins of {name} must be a number from 1 to {MAX_KINDS:,}, or rising edges.")
    return edges


def _bin_names(name: str, edges: np.ndarray) -> list[str]:
    """With as few digits as tell the edges apart, and at least three."""
    for digits in range(3, 18):
        texts = [f"{float(f'{edge:.{digits}g}'):.{max(digits, 6)}g}" for edge in edges]
        if len(set(texts)) == len(texts):
            break
    return [
        f"{name} below {high}"
        if low == "-inf"
        else f"{name} from {low}"
        if high == "inf"
        else f"{name} {low} to {high}"
        for low, high in itertools.pairwise(texts)
    ]
