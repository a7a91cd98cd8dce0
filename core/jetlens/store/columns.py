"""What each column of an atlas means, and the one type it is stored as."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.types import is_bool_dtype, is_integer_dtype, is_numeric_dtype

from jetlens.arrays import as_column
from jetlens.embedding.geometry import Geometry, Poincare
from jetlens.errors import JetlensError
from jetlens.io import identity

MAX_SAMPLES = 1_000
MAX_COLUMNS = 1_000
MAX_NAME_LENGTH = 200

SCORE_PREFIX = "score_"
DISTORTION_PREFIX = "distortion_"
KIND = "kind"
LABELS = ("sample", "is_signal", "weight")
IDS = ("file", "run", "lumi", "luminosityBlock", "event", "jet", "input_row")
_LARGE = b"beyond 2**53"
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def coordinate_names(embedding: str, dim: int) -> tuple[str, ...]:
    """
    >>> coordinate_names("disk", 2), coordinate_names("deep", 3)
    (('disk_x', 'disk_y'), ('deep_0', 'deep_1', 'deep_2'))
    """
    return tuple(f"{embedding}_{axis}" for axis in ("xy" if dim == 2 else range(dim)))


def role_of(field: pa.Field) -> str:
    """The role of any column but an embedding's and the standard kind, which the manifest names."""
    if field.name in LABELS:
        return "label"
    if field.name in IDS:
        return "id"
    if field.name.startswith(SCORE_PREFIX):
        return "score"
    return "text" if pa.types.is_string(field.type) else "observable"


def check_names(names: Sequence[str], what: str, limit: int) -> None:
    if len(names) > limit:
        raise JetlensError(
            f"There are {len(names):,} {what}s, and an atlas holds at most {limit:,}. Use fewer."
        )
    for name, count in Counter(names).items():
        if count > 1:
            raise JetlensError(f"{count} {what}s are named {name!r}. Rename all but one.")
        if not 0 < len(name) <= MAX_NAME_LENGTH or _CONTROL.search(name) or name == SCORE_PREFIX:
            raise JetlensError(
                f"{name[:40]!r} cannot name a {what}. Use 1 to {MAX_NAME_LENGTH} printable characters."
            )


def check_embedding_name(name: str) -> None:
    check_names([name], "map", 1)
    if f"{name}_".startswith(SCORE_PREFIX):
        raise JetlensError(
            f"The coordinates of a map named {name!r} would read as scores. Choose another name."
        )


def check_inside_disk(name: str, axes: Sequence[np.ndarray], geometry: Geometry) -> None:
    if isinstance(geometry, Poincare):
        squared_radius = np.sum([np.square(axis, dtype=np.float64) for axis in axes], axis=0)
        outside = np.count_nonzero(np.isfinite(squared_radius) & (squared_radius >= 1))
        if outside:
            raise JetlensError(
                f"{outside:,} points of {name!r} lie outside the unit disk. "
                "Rescale them, or treat the map as Euclidean."
            )


def find(name: str, available: Sequence[str], holder: str, what: str = "column") -> str:
    """`name` as `holder` spells it, or an error that lists what it has."""
    if name in available:
        return name
    alike = [each for each in available if each.lower() == str(name).strip().lower()]
    if len(alike) != 1:
        listed = ", ".join(available[:40]) + (", ..." if len(available) > 40 else "")
        raise JetlensError(f"{holder} has no {what} {name!r}. It has: {listed or 'none'}.")
    return alike[0]


def make_room(frame: pd.DataFrame, taken: Iterable[str]) -> pd.DataFrame:
    """Keep an input's column whose name the atlas needs, as `input_<name>` or `score_input_<name>`."""
    taken = {"row", *taken}
    renamed = {}
    for name in sorted(taken.intersection(frame.columns)):
        prefix = SCORE_PREFIX if name.startswith(SCORE_PREFIX) else ""
        new = name
        while new in taken or new in frame.columns:
            new = f"{prefix}input_{new.removeprefix(prefix)}"
        renamed[name] = new
    return frame.rename(columns=renamed)


def with_labels(frame: pd.DataFrame, sample: str) -> pd.DataFrame:
    """Give `frame` the columns that every atlas has, first and in their stored types."""
    frame = frame.reset_index(drop=True)
    truth = pd.Series(
        identity.labels(frame["is_signal"]) if "is_signal" in frame else pd.NA, frame.index, "boolean"
    )
    if "sample" in frame:
        given = frame["sample"].astype("category")
        names = [*(name or sample for name in as_text(pd.Series(given.cat.categories))), sample]
        codes = given.cat.codes.to_numpy()
    else:
        names, codes = ["background", "signal", sample], truth.astype("Int8").fillna(-1).to_numpy("int8")
    merged, distinct = pd.factorize(np.array(names, dtype=object))
    labels = {
        "sample": pd.Categorical.from_codes(merged[codes], distinct).remove_unused_categories(),
        "is_signal": truth,
        "weight": numbers(frame["weight"]).astype(np.float64) if "weight" in frame else 1.0,
        "event": frame["event"] if "event" in frame else np.arange(len(frame)),
    }
    return pd.concat([pd.DataFrame(labels), frame.drop(columns=list(labels), errors="ignore")], axis=1)


def numbers(values: pd.Series) -> np.ndarray:
    """A column as floats, where missing values are NaN and text is refused."""
    if values.dtype in (np.float32, np.float64):
        return values.to_numpy()
    parsed = values if is_numeric_dtype(values) else pd.to_numeric(values.astype(object), errors="coerce")
    wrong = np.flatnonzero(parsed.isna() & values.notna())
    if len(wrong):
        raise JetlensError(
            f"Column {values.name!r} must hold numbers, but {len(wrong):,} of its values are not, such as "
            f"{str(values.iloc[wrong[0]])[:40]!r} in data row {wrong[0] + 1:,}. "
            "Correct them or leave them empty."
        )
    return parsed.to_numpy(np.float64, na_value=np.nan)


def to_arrow(frame: pd.DataFrame) -> pa.Table:
    """Numbers stay numbers with NaN for the missing, truth values become 0 and 1, and all else is text."""
    check_names(list(map(str, frame.columns)), "column", MAX_COLUMNS)
    arrays = [_to_array(frame[name]) for name in frame.columns]
    fields = [
        pa.field(str(name), array.type, metadata={_LARGE: b""} if _is_large(array) else None)
        for name, array in zip(frame.columns, arrays, strict=True)
    ]
    return pa.table(arrays, schema=pa.schema(fields))


def common_schema(schemas: Iterable[pa.Schema]) -> pa.Schema:
    """One schema for tables whose columns differ.

    Integers that some tables lack become floats, so that a gap can be NaN. Those that a float would round
    become text, as does a mixture of text and numbers.
    """
    found: dict[str, list[pa.Field]] = {}
    schemas = list(schemas)
    for schema in schemas:
        for field in schema:
            found.setdefault(field.name, []).append(field)
    check_names(list(found), "column", MAX_COLUMNS)

    def common(fields: list[pa.Field]) -> pa.DataType:
        types, everywhere = {field.type for field in fields}, len(fields) == len(schemas)
        if everywhere and len(types) == 1:
            return fields[0].type
        if everywhere and all(map(pa.types.is_integer, types)):
            return pa.uint64() if pa.uint64() in types else pa.int64()
        is_text = pa.string() in types or any(_LARGE in (field.metadata or {}) for field in fields)
        return pa.string() if is_text else pa.float64()

    return pa.schema({name: common(fields) for name, fields in found.items()})


def conform(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """The table with the columns and types of a common schema. A gap is NaN, or empty text."""

    def column(field: pa.Field) -> pa.ChunkedArray:
        if field.name not in table.schema.names:
            return pa.repeat(pa.scalar("" if field.type == pa.string() else np.nan, field.type), len(table))
        values = table[field.name]
        if field.type == pa.string() and pa.types.is_floating(values.type):
            return pa.array(as_text(values.to_pandas()), pa.string())
        try:
            return values.cast(field.type)
        except pa.ArrowInvalid:
            raise JetlensError(
                f"{field.name!r} is negative in one input and above 2**63 in another. Renumber it."
            ) from None

    return pa.table([column(field) for field in schema], schema=schema)


def _to_array(values: pd.Series) -> pa.Array:
    name = str(values.name)
    if name == "is_signal":
        return pa.array(values, pa.bool_())
    if name == "sample":
        return pa.array(values).cast(pa.string())
    if values.dtype == object:
        # Numbers with None among them are still numbers. Lists and the like are kept as their text.
        with suppress(JetlensError):
            values = as_column(values, name).rename(name)
    if name.startswith(SCORE_PREFIX):
        return pa.array(numbers(values))
    if is_bool_dtype(values) and not values.hasnans:
        return pa.array(values.to_numpy(np.int8))
    if is_integer_dtype(values):
        exact = pa.array(values)
        if not exact.null_count:
            # Unsigned 64 bits are kept only where they are needed, as they mix with no signed type.
            fits = exact.type == pa.uint64() and (pc.max(exact).as_py() or 0) < 2**63
            return exact.cast(pa.int64()) if fits else exact
        if _is_large(exact):
            return exact.cast(pa.string()).fill_null("")
    return (
        pa.array(numbers(values)) if is_numeric_dtype(values) else pa.array(as_text(values)).cast(pa.string())
    )


def _is_large(values: pa.Array) -> bool:
    if not pa.types.is_integer(values.type):
        return False
    return any(abs(limit or 0) > 2**53 for limit in pc.min_max(values).as_py().values())


def as_text(values: pd.Series) -> pd.Series:
    """Text with nothing for a gap. Whole numbers that gaps have turned into floats lose their `.0`."""
    if values.dtype.kind == "f":
        values = values.convert_dtypes()
    return values.astype("string").fillna("")
