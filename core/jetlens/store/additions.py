"""Adding columns to a finished atlas, and copying one."""

from __future__ import annotations

import shutil
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from jetlens.errors import JetlensError
from jetlens.store import columns
from jetlens.store.folder import LOCK, WORK, check_writable, creating, fresh_name, updating
from jetlens.store.manifest import Manifest, files_under, inside, named_paths, write_manifest
from jetlens.store.writing import store_columns

if TYPE_CHECKING:
    from jetlens.store.store import Store


def add_columns(
    atlas: Store,
    given: Mapping[str, Any] | pd.DataFrame,
    overwrite: bool,
    origins: Mapping[str, dict[str, Any]],
) -> None:
    """One new file holds them all, so that either all are added or none."""
    values = {str(name): column for name, column in given.items()}
    if not values:
        raise JetlensError("There are no columns to add.")
    for name, column in values.items():
        if np.shape(column) != (len(atlas),):
            raise JetlensError(
                f"{name!r} has shape {np.shape(column)}, but the atlas has {len(atlas):,} jets."
            )
    frame = pd.DataFrame({name: getattr(column, "array", column) for name, column in values.items()})
    check_free(atlas, values, overwrite)
    table = columns.to_arrow(frame)
    with updating(atlas.path, atlas.manifest["id"]) as manifest:
        _check_free(manifest, values, overwrite)
        file = fresh_name("columns", next(iter(values)), ".parquet")
        store_columns(atlas.path, manifest, file, [table], table.schema, origins)
    atlas.reload()


def check_free(atlas: Store, names: Iterable[str], overwrite: bool) -> None:
    """Call this before a long computation, which would otherwise be refused only at its end."""
    check_writable(atlas.path)
    columns.check_names(list(names), "column", columns.MAX_COLUMNS)
    _check_free(atlas.manifest, names, overwrite)


def _check_free(manifest: Manifest, names: Iterable[str], overwrite: bool) -> None:
    for name in names:
        role = manifest["columns"].get(name, {}).get("role")
        if name == "row" or role in ("label", "id", "coordinate"):
            raise JetlensError(f"The column {name!r} is fixed when an atlas is built. Choose another name.")
        if role and not overwrite:
            raise JetlensError(
                f"The atlas already has a column {name!r}. Choose another name, or pass --overwrite."
            )


@contextmanager
def copying(atlas: Store, output: Path, overwrite: bool) -> Iterator[Path]:
    """Yield a copy of the atlas, which becomes `output` if the block succeeds."""
    with creating(output, overwrite) as staging:
        # In a folder of its own, because an addition takes the lock that `creating` holds on this one.
        folder = staging / WORK / uuid.uuid4().hex
        folder.mkdir()
        for relative in named_paths(atlas.manifest):
            for name, file in files_under(atlas.path, relative).items():
                target = inside(folder, name)
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, target)
        write_manifest(folder, atlas.manifest | {"id": uuid.uuid4().hex})
        yield folder
        for entry in list(folder.iterdir()):
            if entry.name not in (LOCK, WORK):
                entry.rename(staging / entry.name)
