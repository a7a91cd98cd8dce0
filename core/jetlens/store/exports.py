"""Taking an atlas's rows away, as a file or as a histogram."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from jetlens.errors import JetlensError
from jetlens.io.export import export_table
from jetlens.jets import observables
from jetlens.jets.container import Jets
from jetlens.store.columns import IDS, LABELS, find
from jetlens.store.manifest import FILE_NAME, stamp

if TYPE_CHECKING:
    import hist

    from jetlens.store.store import Rows, Store

_ROWS_AT_ONCE = 131_072
_JETS_AT_ONCE = 8_192
_MOST_BINS = 100_000


def export(
    atlas: Store,
    path: Path,
    rows: Rows,
    provenance: Mapping[str, Any] | None,
    columns: Sequence[str] | None,
    overwrite: bool,
    constituents: bool = False,
    extra: Mapping[str, np.ndarray] | None = None,
) -> None:
    """`extra` are further columns to write, each with a value for every row of the atlas."""
    if path.resolve() in {atlas.path / name for name in (FILE_NAME, *atlas.manifest.own_files)}:
        raise JetlensError(f"{path} is part of the atlas itself. Choose another name.")
    wanted = atlas.row_numbers(rows)
    if columns is not None:
        ids = [name for name in (*(LABELS if constituents else ["sample"]), *IDS) if name in atlas.columns]
        columns = [*ids, *(find(name, list(atlas.manifest.columns), str(atlas.path)) for name in columns)]

    def part(some: np.ndarray) -> pd.DataFrame | Jets:
        table = atlas.to_pandas(columns, some).reset_index(names="row")
        table = table.assign(**{name: values[some] for name, values in (extra or {}).items()})
        return atlas.jets(some, []).with_columns(table) if constituents else table

    step = _JETS_AT_ONCE if constituents else _ROWS_AT_ONCE
    frames = (part(wanted[start : start + step]) for start in range(0, max(len(wanted), 1), step))
    kept = {"id", "description", "n_jets", "units", "compact", "embeddings", "detectors", "provenance"}
    source = {"name": atlas.name} | {
        key: each for key, each in atlas.manifest.to_dict().items() if key in kept
    }
    if constituents and (stored := atlas.manifest.constituents):
        source["constituents"] = {key: value for key, value in stored.to_dict().items() if key != "files"}
        atlas.warn_if_truncated("the file lacks their softer particles")
    export_table(
        path, frames, {**stamp(), "n_rows": len(wanted), "atlas": source, **(provenance or {})}, overwrite
    )


def _check_bins(bins: Any) -> None:
    count = len(bins) - 1 if np.ndim(bins) else bins
    if not isinstance(count, int | np.integer) or not 1 <= count <= _MOST_BINS:
        raise JetlensError(f"bins must be a whole number from 1 to {_MOST_BINS:,}, or the edges of as many.")


def histogram(
    atlas: Store,
    column: str,
    bins: int | Sequence[float],
    span: tuple[float, float] | None,
    rows: Rows,
    weighted: bool,
) -> hist.Hist:
    import hist

    _check_bins(bins)
    numeric = [name for name, entry in atlas.manifest.columns.items() if entry.role != "text"]
    column = find(column, [name for name in numeric if name != "sample"], str(atlas.path), "numeric column")
    values = atlas.column(column).astype(np.float64)
    names: dict[str, Any] = {"name": "value", "label": observables.LABELS.get(column, column)}
    if span is None:  # From the whole atlas, so that histograms of different selections add and divide.
        finite = values[np.isfinite(values)]
        low, high = (finite.min(), finite.max()) if len(finite) else (0.0, 1.0)
        span = (low, high + 1e-9 * (high - low)) if high > low else (low - 0.5, high + 0.5)
    try:
        axis: hist.axis.Regular | hist.axis.Variable
        if isinstance(bins, int | np.integer):
            axis = hist.axis.Regular(bins, span[0], span[1], **names)
        else:
            axis = hist.axis.Variable(bins, **names)
    except (ValueError, TypeError) as error:
        raise JetlensError(
            "Give a number of bins and a range (low, high), or the bins' ascending edges."
        ) from error
    chosen = atlas.row_numbers(rows)
    chosen = chosen[~np.isnan(values[chosen])]
    codes = atlas.sample_codes[chosen]
    weights = atlas.column("weight")[chosen] if weighted else None
    by_code = hist.Hist(
        hist.axis.Integer(0, len(atlas.samples), flow=False), axis, storage=hist.storage.Weight()
    )
    by_code.fill(codes, values[chosen], weight=weights)
    samples = hist.axis.StrCategory(
        list(atlas.samples), name="samples", overflow=False
    )  # hist reserves "sample".
    return hist.Hist(samples, axis, storage="weight", data=by_code.view(flow=True))
