"""Adding columns to a finished atlas, and copying one."""

import shutil
import uuid
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from jetlens.arrays import as_column
from jetlens.errors import JetlensError, JetlensWarning
from jetlens.store import columns
from jetlens.store.folder import check_writable, fresh_name
from jetlens.store.manifest import KindsEntry, Manifest, inside, write_manifest
from jetlens.store.publishing import drafting
from jetlens.store.store import Store
from jetlens.store.updating import updating
from jetlens.store.writing import store_columns


def add_columns(
    store: Store,
    given: Mapping[str, Any] | pd.DataFrame,
    overwrite: bool,
    origins: Mapping[str, dict[str, Any]],
    kinds: KindsEntry | None = None,
) -> None:
    """One new file holds them all, so that either all are added or none.

    `origins` says where each detector's scores came from, and `kinds` where the column `kind` did.
    """
    names = [str(name) for name in given]
    if not names:
        raise JetlensError("There are no columns to add.")
    check_free(store, names, overwrite)
    values = {
        name: as_column(store.in_row_order(column, repr(name)), repr(name), len(store))
        for name, (_, column) in zip(names, given.items(), strict=True)
    }
    table = columns.to_arrow(pd.DataFrame(values, copy=False))
    if columns.KIND in names and store.manifest.kinds and not overwrite:
        message = (
            "Your column `kind` replaces the standard kinds. add_kinds(overwrite=True) assigns them again."
        )
        warnings.warn(message, JetlensWarning, stacklevel=3)
    with updating(store.path, store.manifest.id) as (new, manifest):
        check_free_in(manifest, names, overwrite)
        if columns.KIND in names:
            manifest.kinds = kinds
        file = fresh_name("columns", names[0], ".parquet")
        store_columns(new, manifest, file, [table], table.schema, origins)
    store.reload()


def check_free(store: Store, names: Iterable[str], overwrite: bool) -> None:
    """Call this before a long computation, which would otherwise be refused only at its end."""
    check_writable(store.path)
    columns.check_names(list(names), "column", columns.MAX_COLUMNS)
    check_free_in(store.manifest, names, overwrite)


def check_free_in(manifest: Manifest, names: Iterable[str], overwrite: bool) -> None:
    for name in names:
        role = manifest.columns[name].role if name in manifest.columns else None
        if name == "row" or role in ("label", "id", "coordinate"):
            raise JetlensError(f"The column {name!r} is fixed when an atlas is built. Choose another name.")
        # A user's own column may take the name of the standard kinds, which can be assigned again.
        if role and role != "kind" and not overwrite:
            raise JetlensError(
                f"The atlas already has a column {name!r}. Choose another name, or pass --overwrite."
            )


@contextmanager
def copying(store: Store, output: Path, overwrite: bool) -> Iterator[Path]:
    """Yield a copy of the atlas, which becomes `output` if the block succeeds."""
    with drafting(output, overwrite) as draft:
        try:
            for name in store.manifest.own_files:
                target = inside(draft.folder, name)
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(inside(store.path, name), target)
        finally:
            store.check_unchanged()
        write_manifest(draft.folder, store.manifest.model_copy(update={"id": uuid.uuid4().hex}))
        yield draft.folder
        draft.publish()
