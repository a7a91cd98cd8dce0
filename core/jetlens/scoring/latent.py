"""A network's latent vectors as a map of an atlas."""

import tempfile
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from jetlens.embedding.geometry import Euclidean
from jetlens.errors import JetlensError
from jetlens.scoring.embeddings import check_embedding_free, enter_embedding
from jetlens.store.additions import check_free_in
from jetlens.store.columns import MAX_COLUMNS, check_embedding_name, coordinate_names
from jetlens.store.folder import fresh_name
from jetlens.store.manifest import EmbeddingInfo, Manifest
from jetlens.store.store import Store
from jetlens.store.updating import updating
from jetlens.store.writing import store_columns

SUFFIX = "_latent"
_ROWS = 8192


class LatentVectors:
    """Collects the vectors in a temporary file, as millions of them would not fit in memory.

    Vectors of two dimensions become the map `name` as they are. Longer ones are kept whole as the embedding
    `name_latent`, and the map shows their two principal components.
    """

    def __init__(self, atlas: Store, name: str, overwrite: bool):
        self.atlas, self.name, self.overwrite = atlas, name, overwrite
        self.dim = 0
        self._file = tempfile.TemporaryFile()  # noqa: SIM115  See `close`.

    def close(self) -> None:
        self._file.close()

    def write(self, first_row: int, vectors: np.ndarray) -> None:
        """Keep the vectors of consecutive jets. The first call refuses what could never be stored."""
        if not self.dim:
            self.dim = vectors.shape[1]
            self._check(self.atlas.manifest)
        if vectors.shape[1] != self.dim:
            raise JetlensError(
                f"The latent vector has {self.dim} dimensions for some jets and {vectors.shape[1]} for "
                "others. Pool it over the particles."
            )
        vectors = vectors.astype(np.float32)
        self._file.seek(first_row * vectors[0].nbytes)
        self._file.write(vectors.tobytes())

    def store_with(self, scores: Mapping[str, np.ndarray], origins: Mapping[str, dict[str, Any]]) -> None:
        """Add the maps and these score columns in one step, so that the atlas gets all of them or none."""
        centre, axes = self._principal_axes() if self.dim > 2 else (np.zeros(2), np.eye(2))
        embeddings = self._embeddings()
        coordinates = [column for names in embeddings.values() for column in names]
        schema = pa.schema(dict.fromkeys(scores, pa.float64()) | dict.fromkeys(coordinates, pa.float32()))

        def tables() -> Iterator[pa.Table]:
            for rows, vectors in self._blocks():
                points = ((vectors - centre) @ axes).astype(np.float32)
                whole = list(vectors.T) if self.dim > 2 else []
                yield pa.table([*(each[rows] for each in scores.values()), *points.T, *whole], schema=schema)

        with updating(self.atlas.path, self.atlas.manifest.id) as (new, manifest):
            check_free_in(manifest, scores, self.overwrite)
            self._check(manifest)
            for name, names in embeddings.items():
                bare = EmbeddingInfo(geometry=Euclidean(), columns=names, model=None, distortion=None)
                enter_embedding(manifest, name, bare)
            file = fresh_name("columns", self.name, ".parquet")
            store_columns(new, manifest, file, tables(), schema, origins)
        self.atlas.reload()

    def _embeddings(self) -> dict[str, tuple[str, ...]]:
        dims = {self.name: 2} | ({self.name + SUFFIX: self.dim} if self.dim > 2 else {})
        return {name: coordinate_names(name, dim) for name, dim in dims.items()}

    def _check(self, manifest: Manifest) -> None:
        embeddings = self._embeddings()
        columns = set(manifest.columns).union(*embeddings.values())
        if self.dim < 2 or len(columns) >= MAX_COLUMNS:
            raise JetlensError(
                f"The latent vector has a length of {self.dim:,}. A map needs at least 2, and an atlas holds "
                f"at most {MAX_COLUMNS:,} columns in all. Choose another layer, or give a function of it."
            )
        for name, names in embeddings.items():
            check_embedding_name(name)
            check_embedding_free(manifest, name, len(names), self.overwrite)

    def _blocks(self) -> Iterator[tuple[slice, np.ndarray]]:
        self._file.seek(0)
        for rows in self.atlas.slices(_ROWS):
            data = self._file.read((rows.stop - rows.start) * self.dim * np.dtype(np.float32).itemsize)
            yield rows, np.frombuffer(data, np.float32).reshape(-1, self.dim)

    def _principal_axes(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean, and as (dim, 2) the two directions along which the vectors vary most."""
        sums = [vectors.sum(axis=0, dtype=np.float64) for _, vectors in self._blocks()]
        centre, scatter = np.sum(sums, axis=0) / len(self.atlas), np.zeros((self.dim, self.dim))
        for _, vectors in self._blocks():
            scatter += (vectors - centre).T @ (vectors - centre)
        axes = np.linalg.eigh(scatter).eigenvectors[:, [-1, -2]]
        # An axis's sign is arbitrary, and must not flip between runs.
        return centre, axes * np.sign(axes[np.abs(axes).argmax(axis=0), [0, 1]])
