"""An atlas from a flat table: the user's own coordinates, scores and observables, with no model."""

import warnings
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jetlens.embedding.geometry import Euclidean, Geometry
from jetlens.errors import JetlensError, JetlensWarning
from jetlens.io.report import ReadReport
from jetlens.jets.container import Jets
from jetlens.jets.observables import LABELS
from jetlens.store import columns, constituents
from jetlens.store.folder import creating
from jetlens.store.manifest import EmbeddingInfo, new_manifest
from jetlens.store.writing import finish_atlas

JETS_PER_PART = 50_000


def from_table(
    table: pd.DataFrame,
    output: str | PathLike[str],
    embeddings: Mapping[str, Sequence[str]],
    geometries: Mapping[str, Geometry] | None = None,
    jets: Jets | None = None,
    *,
    kind: str = "jets",
    description: str = "",
    compact: int | None = None,
    provenance: Mapping[str, Any] | None = None,
    overwrite: bool = False,
) -> Path:
    """Make an atlas with one jet for each row of `table`.

    `embeddings` maps a name to its coordinate columns, and `geometries` says which are not Euclidean.
    `sample`, `is_signal`, `weight`, `event` and `score_*` mean what they do in any atlas, and the other
    numeric columns are observables. `jets` gives the rows their constituents. Rows with a non-finite
    coordinate or weight are left out, with a warning. The other options are those of `build`.
    """
    geometries = geometries or {}
    constituents.check_compact(compact)
    if not embeddings:
        raise JetlensError("A table needs map coordinates. Name them with --embedding NAME=XCOL,YCOL.")
    if unknown := geometries.keys() - embeddings.keys():
        raise JetlensError(f"A geometry is given for {min(unknown)!r}, which is not one of the embeddings.")
    if jets is not None and len(jets) != len(table):
        raise JetlensError(f"The table has {len(table):,} rows but there are {len(jets):,} jets.")

    manifest = new_manifest(kind, description, compact is not None)
    table = table.rename(columns=str)
    columns.check_names(list(table.columns), "column", columns.MAX_COLUMNS)
    embeddings = {name: _coordinate_columns(table, name, given) for name, given in embeddings.items()}
    coordinates: dict[str, np.ndarray] = {}
    for name, given in embeddings.items():
        names, geometry = columns.coordinate_names(name, len(given)), geometries.get(name, Euclidean())
        axes = [columns.numbers(table[column]) for column in given]
        columns.check_inside_disk(name, axes, geometry)
        coordinates.update(zip(names, axes, strict=True))
        manifest["embeddings"][name] = EmbeddingInfo(geometry, len(names), names).to_dict()
    # A map of, say, mass against tau21 leaves both as observables; bare coordinates are stored only once.
    used = {column for given in embeddings.values() for column in given}
    bare = used - {*LABELS, *columns.LABELS, *columns.IDS}
    table = table.drop(columns=[name for name in bare if not name.startswith(columns.SCORE_PREFIX)])
    table = columns.with_labels(columns.make_room(table, coordinates), "data")
    table = pd.concat([table, pd.DataFrame(coordinates, copy=False)], axis=1)
    columns.check_names(list(table["sample"].cat.categories), "sample", columns.MAX_SAMPLES)

    usable = np.logical_and.reduce([np.isfinite(table[name].to_numpy()) for name in ("weight", *coordinates)])
    left_out = {} if usable.all() else {"rows with a non-finite coordinate or weight": int((~usable).sum())}
    if not usable.any():
        raise JetlensError(
            "The table has no row with finite coordinates and weight. Check the columns named."
        )
    if left_out:
        warnings.warn(ReadReport(0, left_out).summary(), JetlensWarning, stacklevel=2)
        table, jets = table[usable], None if jets is None else jets[usable]
    manifest["provenance"] |= {"left_out": left_out, **(provenance or {})}

    arrow = columns.to_arrow(table)
    with creating(Path(output), overwrite) as folder:
        if jets is not None:
            counts = {}
            for index, start in enumerate(range(0, len(jets), JETS_PER_PART)):
                part = jets[start : start + JETS_PER_PART]
                constituents.write_constituents(folder / constituents.part_name(index), part, compact)
                counts[index] = len(part)
            manifest["constituents"] = constituents.describe(counts, compact)
        finish_atlas(folder, manifest, [arrow], arrow.schema, {})
    return Path(output).resolve()


def _coordinate_columns(table: pd.DataFrame, name: str, given: Sequence[str]) -> list[str]:
    columns.check_embedding_name(name)
    if isinstance(given, str) or len(given) < 2:
        raise JetlensError(f"The embedding {name!r} needs two columns, as in --embedding {name}=XCOL,YCOL.")
    return [columns.find(column, list(table.columns), "The table") for column in given]
