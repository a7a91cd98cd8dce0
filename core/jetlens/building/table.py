"""An atlas from a flat table: the user's own coordinates, scores and observables, with no model."""

import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jetlens.building.inputs import (
    LABEL_OPTIONS,
    Input,
    are_reordered,
    describe,
    files_of,
    keys_to_find,
    listed,
    refuse_options,
    source_record,
)
from jetlens.building.settings import Settings
from jetlens.embedding.geometry import Euclidean, Geometry
from jetlens.errors import JetlensError, JetlensWarning
from jetlens.io.identity import file_label, standardise
from jetlens.io.report import ReadReport
from jetlens.io.source import Source
from jetlens.io.tables import read_table
from jetlens.io.vocabulary import conventional
from jetlens.jets.container import Jets
from jetlens.jets.observables import LABELS
from jetlens.jets.stacking import stack_tables
from jetlens.store import columns, constituents
from jetlens.store.manifest import EmbeddingInfo, new_manifest
from jetlens.store.publishing import drafting
from jetlens.store.rows import index_record
from jetlens.store.writing import finish_atlas

JETS_PER_PART = 50_000

_OPTIONS = (*LABEL_OPTIONS, "columns", "tree")


def build_from_tables(inputs: Any, output: Path, settings: Settings, options: Mapping[str, Any]) -> None:
    """Store flat tables end to end, each with the sample, role and weight of its source."""
    refuse_options(options, _OPTIONS, "a table")
    found = [each for given in listed(inputs) for each in _read(given, options)]
    tables = [_labelled(table, source, several=len(found) > 1) for table, source in found]
    if len(tables) > 1:
        tables = [stack_tables([table.assign(file=number) for number, table in enumerate(tables)])]
    records = [source_record(source) for _, source in found]
    index = index_record(found[0][0].index) if len(found) == 1 else {}
    try:
        from_table(
            tables[0],
            output,
            settings.embeddings,
            settings.geometries,
            kind=settings.kind,
            description=settings.description,
            compact=settings.precision.max_per_jet,
            rounded=settings.precision.rounded,
            provenance={"inputs": records, "reordered": are_reordered(inputs)} | index,
            overwrite=settings.overwrite,
        )
    except JetlensError as error:
        raise JetlensError(f"{describe(records)}: {error}") from None


def from_table(
    table: pd.DataFrame,
    output: str | os.PathLike[str],
    embeddings: Mapping[str, Sequence[str]],
    geometries: Mapping[str, Geometry] | None = None,
    jets: Jets | None = None,
    *,
    kind: str = "jets",
    description: str = "",
    compact: int | None = None,
    rounded: bool = False,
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
    precision = constituents.Precision.of(compact, rounded)
    if not embeddings:
        raise JetlensError("A table needs map coordinates. Name them with --embedding NAME=XCOL,YCOL.")
    if unknown := geometries.keys() - embeddings.keys():
        raise JetlensError(f"A geometry is given for {min(unknown)!r}, which is not one of the embeddings.")
    if jets is not None and len(jets) != len(table):
        raise JetlensError(f"The table has {len(table):,} rows but there are {len(jets):,} jets.")

    manifest = new_manifest(kind, description, precision.rounded)
    table = table.rename(columns=str)
    columns.check_names(list(table.columns), "column", columns.MAX_COLUMNS)
    embeddings = {name: _coordinate_columns(table, name, given) for name, given in embeddings.items()}
    coordinates: dict[str, np.ndarray] = {}
    for name, given in embeddings.items():
        names, geometry = columns.coordinate_names(name, len(given)), geometries.get(name, Euclidean())
        axes = [columns.numbers(table[column]) for column in given]
        columns.check_inside_disk(name, axes, geometry)
        coordinates.update(zip(names, axes, strict=True))
        manifest.embeddings[name] = EmbeddingInfo(
            geometry=geometry, columns=names, model=None, distortion=None
        )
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
    manifest.provenance = manifest.provenance.model_copy(update={"left_out": left_out, **(provenance or {})})

    arrow = columns.to_arrow(table)
    with drafting(Path(output), overwrite) as draft:
        if jets is not None:
            written = []
            for index, start in enumerate(range(0, len(jets), JETS_PER_PART)):
                path, part = draft.folder / constituents.part_name(index), jets[start : start + JETS_PER_PART]
                written.append(constituents.write_constituents(path, part, precision))
            manifest.constituents = constituents.describe(written, precision)
        finish_atlas(draft.folder, manifest, [arrow], arrow.schema, {})
        draft.publish()
    return draft.output


def _read(given: Any, options: Mapping[str, Any]) -> list[tuple[pd.DataFrame, Source]]:
    if isinstance(given, pd.DataFrame):
        return [(given, Source("data", **options))]
    if not isinstance(given, str | os.PathLike | Source):
        raise JetlensError("An embedding given as columns needs a table: a DataFrame or a file.")
    tables = []
    for source in files_of(given, options):
        before = Input.of(source)
        tables.append((read_table(source.path, tree=source.tree), source))
        before.check_unchanged()
    return tables


def _labelled(table: pd.DataFrame, source: Source, several: bool) -> pd.DataFrame:
    """The table with its sample, label, weight and ids under their standard names."""
    refuse_options(source_record(source), ("path", *_OPTIONS), "a table")
    named_index = all(name is not None and name not in table for name in table.index.names)
    table = table.reset_index(drop=not named_index).rename(columns=str).rename(columns=conventional)
    available = list(table.columns)
    columns.check_names(available, "column", columns.MAX_COLUMNS)
    mapping = {
        key: columns.find(str(name), available, source.path) for key, name in (source.columns or {}).items()
    }
    table = columns.make_room(table, mapping.keys() - mapping.values()) if mapping else table
    table = table.rename(columns={name: key for key, name in mapping.items()})
    try:
        table = standardise(table, {key: key for key in mapping}, keys_to_find(source))
    except JetlensError as error:
        raise JetlensError(f"{source.path}: {error}") from None
    if source.sample is not None or ("sample" not in table and (several or "is_signal" not in table)):
        table = table.assign(sample=source.sample or file_label(source.path))
    if source.role is not None:
        table = table.assign(is_signal={"signal": 1, "background": 0}.get(source.role, -1))
    table = table.assign(weight=source.weight * table.get("weight", 1.0))
    if several:
        table = columns.make_room(table, ["file"])
        table = table if "event" in table else table.assign(event=np.arange(len(table)))
    return table


def _coordinate_columns(table: pd.DataFrame, name: str, given: Sequence[str]) -> list[str]:
    columns.check_embedding_name(name)
    if isinstance(given, str) or len(given) < 2:
        raise JetlensError(f"The embedding {name!r} needs two columns, as in --embedding {name}=XCOL,YCOL.")
    return [columns.find(column, list(table.columns), "The table") for column in given]
