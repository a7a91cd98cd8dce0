"""The kinds of an atlas's jets: the standard ones, a column of the user's own, or bins in two observables."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from jetlens.errors import JetlensError
from jetlens.index.map_index import column_cache
from jetlens.kinds.binned import MAX_KINDS
from jetlens.kinds.catalogue import Kinds
from jetlens.store.columns import KIND
from jetlens.store.manifest import KindsEntry
from jetlens.store.store import Store
from jetlens.view.settings import KindSource

_GRID_COLUMNS = 12
_NOT_STANDARD = "This is not the standard breadth, and cannot be compared with one."


@dataclass(frozen=True, eq=False)
class AtlasKinds:
    """Each jet's kind as a number in `codes`, or -1 if it has none, and what those numbers mean.

    `table` gives each kind's `label`, and its `row` and `column` on a grid whose rows and columns are named
    in `row_names` and `column_names`. `catalogue` is set for the standard kinds alone, and their masses hold
    at `pt`. `note` is what a reader of any breadth must be told. With no kinds at all, `reason` says why.
    """

    codes: np.ndarray
    table: pd.DataFrame
    name: str = ""
    row_names: tuple[str, ...] = ()
    column_names: tuple[str, ...] = ()
    column_title: str = ""
    catalogue: Kinds | None = None
    pt: float | None = None
    note: str = ""
    reason: str = ""

    @property
    def is_standard(self) -> bool:
        """Whether a breadth over these kinds can be compared with other people's."""
        return self.catalogue is not None and _NOT_STANDARD not in self.note

    def number(self, kind: int | str) -> int:
        """A kind's number, given that or its label."""
        if self.reason:
            raise JetlensError(self.reason)
        found = self.table.index[(self.table["label"] if isinstance(kind, str) else self.table.index) == kind]
        if len(found) == 0:
            raise JetlensError(
                f"There is no kind {kind!r}. Give a number from 0 to {len(self.table) - 1} or a label, as "
                "Atlas.efficiency_by_kind lists them."
            )
        return int(found[0])


def kinds_of(store: Store, source: KindSource) -> AtlasKinds:
    return column_cache(store).get(("kinds", source), lambda: _kinds_of(store, source))


def _kinds_of(store: Store, source: KindSource) -> AtlasKinds:
    try:
        if len(source.columns) == 2:
            return _binned(store, source)
        if source.columns in ((), (KIND,)) and store.manifest.kinds:
            return _standard(store, store.manifest.kinds)
        if source.columns or KIND in store.columns:
            return _from_column(store, *source.columns or (KIND,))
        mend = "Add them with `jetlens add-kinds`, or name" if store.has_constituents else "Name"
        reason = f"{store.name} has no kinds. {mend} a column of kinds or two observables to bin."
    except JetlensError as error:
        reason = str(error)
    return AtlasKinds(np.empty(0, np.int16), pd.DataFrame(columns=["row", "column", "label"]), reason=reason)


def _standard(store: Store, record: KindsEntry) -> AtlasKinds:
    catalogue, pt = Kinds.load(record.catalogue), _typical_pt(store)
    table = catalogue.table(pt)
    table["label"] = table["label"].str.replace(r" at a pT of .*", "", regex=True)
    sizes = catalogue.grid(np.zeros(len(catalogue)), pt).columns
    notes = [f"{record.unfit} {_NOT_STANDARD}"] if record.unfit else []
    if record.max_per_jet:
        notes.append(
            f"The kinds come from each jet's {record.max_per_jet} hardest constituents, so some are not "
            "those of the whole jet."
        )
    return AtlasKinds(
        store.column(KIND).astype(np.int16),
        table,
        f"{catalogue.name}, not standard here" if record.unfit else catalogue.name,
        catalogue.shapes,
        tuple(f"{size:g}" for size in sizes),
        "Groomed mass over pT" if pt is None else f"Groomed mass [GeV] at a pT of {pt:g} GeV",
        catalogue,
        pt,
        " ".join(notes),
    )


def _typical_pt(store: Store) -> float | None:
    """The signal's median, to two digits, since the kinds that are drawn are the signal's."""
    if "pt" not in store.observables:
        return None
    pt, signal = store.column("pt"), store.labels == 1
    pt = pt[(signal | ~signal.any()) & (pt > 0) & (pt < np.inf)]
    return float(f"{np.median(pt):.2g}") if len(pt) else None


def _from_column(store: Store, column: str) -> AtlasKinds:
    values = store.to_pandas([column])[column]
    # An atlas stores a gap in a column of text as empty text, which is no kind.
    values = values.mask(values == "") if values.dtype.kind == "O" else values
    codes, found = pd.factorize(values, sort=True)
    if len(found) > MAX_KINDS or (values.dtype.kind == "f" and (values.dropna() % 1 != 0).any()):
        raise JetlensError(
            f"The column {column!r} does not hold kinds, which are names or whole numbers, and at most "
            f"{MAX_KINDS:,} of them. To bin observables, name two."
        )
    is_number = values.dtype.kind in "fiu"
    labels = [f"{column} {int(each)}" if is_number else str(each) for each in found]
    # A long list is folded, so that its grid still fits on a page.
    width = 1 if len(labels) <= 2 * _GRID_COLUMNS else _GRID_COLUMNS
    rows, columns = np.divmod(np.arange(len(labels)), width)
    return _own(
        codes,
        pd.DataFrame({"row": rows, "column": columns, "label": labels}),
        f"the column {column}",
        labels if width == 1 else [f"from {label}" for label in labels[::width]],
        [""] if width == 1 else [f"+{step}" for step in range(width)],
    )


def _binned(store: Store, source: KindSource) -> AtlasKinds:
    table = store.to_pandas(source.columns)
    text = [name for name in table if table[name].dtype.kind not in "fiu"]
    if text:
        raise JetlensError(f"The column {text[0]!r} does not hold numbers to bin. Name it alone, as kinds.")
    across, down = (Kinds.binned(table[[name]], source.bins).cat for name in source.columns)
    rows, columns = np.divmod(
        np.arange(len(down.categories) * len(across.categories)), len(across.categories)
    )
    labels = across.categories[columns] + ", " + down.categories[rows]
    codes = down.codes.to_numpy(np.int32) * len(across.categories) + across.codes.to_numpy()
    return _own(
        np.where((down.codes < 0) | (across.codes < 0), -1, codes),
        pd.DataFrame({"row": rows, "column": columns, "label": labels}),
        f"{source.bins} bins each of {' and '.join(source.columns)}",
        list(down.categories),
        [name.removeprefix(f"{source.columns[0]} ") for name in across.categories],
        source.columns[0],
    )


def _own(
    codes: np.ndarray, table: pd.DataFrame, name: str, rows: list[str], columns: list[str], title: str = ""
) -> AtlasKinds:
    note = f"The kinds are {name}. {_NOT_STANDARD}"
    table = table.rename_axis("kind")
    return AtlasKinds(codes.astype(np.int16), table, name, tuple(rows), tuple(columns), title, note=note)
