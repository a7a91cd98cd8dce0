"""Writing columns into an atlas's folder and entering them in its manifest."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa

from jetlens.embedding.geometry import Euclidean
from jetlens.jets.observables import LABELS
from jetlens.store.columns import (
    DISTORTION_PREFIX,
    KIND,
    MAX_COLUMNS,
    MAX_SAMPLES,
    SCORE_PREFIX,
    check_names,
    conform,
    role_of,
)
from jetlens.store.folder import MAIN_TABLE
from jetlens.store.manifest import Column, Detector, Manifest, Sample, inside, write_manifest
from jetlens.store.parquet import FLOAT32_BITS, write_columns

COMPACT_BITS = 11


def finish_atlas(
    folder: Path,
    manifest: Manifest,
    tables: Iterable[pa.Table],
    schema: pa.Schema,
    origins: Mapping[str, dict[str, Any]],
) -> None:
    """Write the main table and the manifest. Samples are listed in the order they first appear."""
    samples: Counter[str] = Counter()

    def counted() -> Iterator[pa.Table]:
        for table in tables:
            samples.update(
                {row["values"]: row["counts"] for row in table["sample"].value_counts().to_pylist()}
            )
            check_names(list(samples), "sample", MAX_SAMPLES)
            yield conform(table, schema)

    store_columns(folder, manifest, MAIN_TABLE, counted(), schema, origins)
    manifest.n_jets = samples.total()
    manifest.samples = [Sample(name=name, n_jets=count) for name, count in samples.items()]
    write_manifest(folder, manifest)


def store_columns(
    folder: Path,
    manifest: Manifest,
    file: str,
    tables: Iterable[pa.Table],
    schema: pa.Schema,
    origins: Mapping[str, dict[str, Any]],
) -> None:
    """Write one file of columns. `origins` says, by detector name, where its scores came from."""
    check_names(list({*manifest.columns, *schema.names}), "column", MAX_COLUMNS)
    embeddings = manifest.embeddings.values()
    named = {column: "coordinate" for entry in embeddings for column in entry.columns}
    named |= {KIND: "kind"} if manifest.kinds else {}
    roles = {field.name: named.get(field.name) or role_of(field) for field in schema}
    n_nan = {name: 0 for name, role in roles.items() if role == "score"}

    def counted() -> Iterator[pa.Table]:
        for table in tables:
            for name in n_nan:
                n_nan[name] += len(table[name].filter(table[name].is_nan()))
            yield table

    path = inside(folder, file)
    path.parent.mkdir(exist_ok=True)
    write_columns(path, counted(), schema, _compact_bits(manifest, schema) if manifest.compact else {})

    manifest.columns.update({name: Column(file=file, role=role) for name, role in roles.items()})
    for column, count in n_nan.items():
        name = column.removeprefix(SCORE_PREFIX)
        manifest.detectors[name] = Detector.model_validate(
            {"origin": "column of the input", **origins.get(name, {}), "n_nan": count}
        )


def _compact_bits(manifest: Manifest, schema: pa.Schema) -> dict[str, int]:
    """The columns that a compact atlas rounds, and how far.

    Scores are never rounded, as that would tie them where they crowd together. Nor are a user's own
    columns, which may be scores or ids. Coarse rounding of a map would show as a grid when zoomed in.
    """
    bits = dict.fromkeys(LABELS, COMPACT_BITS)
    for name, entry in manifest.embeddings.items():
        is_fine = entry.dim == 2 or entry.geometry != Euclidean()
        bits |= dict.fromkeys(entry.columns, FLOAT32_BITS if is_fine else COMPACT_BITS)
        bits[DISTORTION_PREFIX + name] = COMPACT_BITS
    floats = [field.name for field in schema if pa.types.is_floating(field.type)]
    return {name: bits[name] for name in floats if name in bits}
