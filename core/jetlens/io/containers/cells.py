"""From the text of a table's cells to typed columns, without guessing where a number is ambiguous."""

import re
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from jetlens.errors import JetlensError
from jetlens.io.containers.parquet import flat_from_arrow

_MISSING = (
    "",
    "nan",
    "-nan",
    "na",
    "n/a",
    "<na>",
    "null",
    "none",
    "#n/a",
    "#num!",
    "#div/0!",
    "#value!",
)
_EXPONENT = r"(e[-+]?\d+)?"
_GAP = "[ '\u2019\u00a0\u202f]"
# Numbers by their decimal mark, with or without marks between the thousands.
_NUMBER = {
    mark: rf"^[-+]?(((\d+|[1-9]\d{{0,2}}(([{other}]|{_GAP})\d{{3}})+)([{mark}]\d*)?|[{mark}]\d+){_EXPONENT}"
    "|inf|infinity)$"
    for mark, other in (".,", ",.")
}
_ANY_NUMBER = re.compile("|".join(_NUMBER.values()))
_ID = re.compile(r"(event|evt|jet|run|id)[ _]?(id|no|number|index|idx)?", re.I)
_TRUTH = {"true": True, "false": False}


def is_number(cell: str) -> bool:
    return bool(_ANY_NUMBER.match(cell.lower().replace("\u2212", "-")))


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in _MISSING


def typed(columns: dict[str, pa.Array], lines: pa.ChunkedArray) -> dict[str, Any]:
    """Each column as integers, floats, booleans or text. `lines` are the rows' line numbers, for messages."""
    arrays, undecided, marks_seen = {}, {}, set()
    commas = any(pc.any(pc.match_substring(raw, ",")).as_py() for raw in columns.values())
    for name, raw in columns.items():
        if not commas and (clean := _clean_numbers(name, raw)) is not None:
            arrays[name] = clean
            continue
        text = pc.utf8_trim_whitespace(raw)
        if name.lower() == "sample":  # a name, even if it is "170" or "NA"
            arrays[name] = pc.if_else(pc.equal(text, ""), None, text)
            continue
        cells = pc.replace_substring(pc.utf8_lower(text), "\u2212", "-")
        missing = pc.is_in(cells, pa.array(_MISSING, cells.type))
        cells = pc.if_else(missing, None, cells)
        fits = {mark: pc.match_substring_regex(cells, pattern) for mark, pattern in _NUMBER.items()}
        marks = [mark for mark in fits if pc.all(fits[mark], min_count=0).as_py()]
        if len(marks) == 1:
            marks_seen.add(marks[0])
            arrays[name] = _numbers(name, cells, marks[0], lines)
        elif marks:
            undecided[name] = cells
        elif set(pc.unique(cells.drop_null())[:3].to_pylist()) <= set(_TRUTH):
            arrays[name] = pc.equal(cells, "true")
        else:
            _refuse_stray_text(name, text, fits, lines)
            arrays[name] = pc.if_else(missing, None, text)

    for name, cells in undecided.items():  # whole numbers, or the likes of 1,234 and 1.234
        row = pc.index(pc.match_substring(cells, ","), True).as_py()
        if row >= 0 and len(marks_seen) != 1:
            raise JetlensError(
                f"line {lines[row]}: in column {name!r}, {cells[row].as_py()!r} could have a decimal "
                "comma or a thousands separator. Save the file with decimal points and no such separators."
            )
        arrays[name] = _numbers(name, cells, "," if marks_seen == {","} else ".", lines)
    return {name: flat_from_arrow(arrays[name]) for name in columns}


def _clean_numbers(name: str, cells: pa.Array) -> pa.Array | None:
    """The fast path, for a column of plain numbers that floats hold exactly."""
    if name.lower() == "sample":
        return None
    with suppress(pa.ArrowInvalid):
        cells[:100].cast(pa.int64())  # failing on the whole column is slow
        return cells.cast(pa.int64())
    with suppress(pa.ArrowInvalid):
        cells[:100].cast(pa.float64())
        floats = cells.cast(pa.float64())
        if not _ID.fullmatch(name) and pc.all(pc.less(pc.abs(floats), 1e15)).as_py():
            return floats
    return None


def _numbers(name: str, cells: pa.Array, mark: str, lines: pa.ChunkedArray) -> pa.Array:
    if pc.any(pc.match_substring_regex(cells, r"^\+|[^-+.\w]" if mark == "." else r"^\+|[^-+\w]")).as_py():
        cells = pc.replace_substring_regex(cells, rf"^\+|{_GAP}|" + ("," if mark == "." else r"\."), "")
        cells = pc.replace_substring(cells, ",", ".")
    if _ID.fullmatch(name):
        row = pc.index(pc.match_substring_regex(cells, r"^\d(\.\d{1,5})?e\+?(1[1-9])$"), True).as_py()
        if row >= 0:
            raise JetlensError(
                f"line {lines[row]}: the id {cells[row].as_py()!r} in column {name!r} has been rounded, as "
                "spreadsheets do. Write the ids out in full."
            )
    if pc.all(pc.match_substring_regex(cells, r"^-?\d+(\.0*)?$")).as_py():
        whole = pc.replace_substring_regex(cells, r"\.0*$", "")
        # "3.0" stays a float, unless it is an id or would lose digits.
        if whole.equals(cells) or _ID.fullmatch(name) or pc.max(pc.utf8_length(whole)).as_py() > 15:
            for kind in (pa.int64(), pa.uint64()):
                try:
                    return whole.cast(kind)
                except pa.ArrowInvalid:
                    continue
    return cells.cast(pa.float64())


def _refuse_stray_text(name: str, text: pa.Array, fits: dict[str, pa.Array], lines: pa.ChunkedArray) -> None:
    """A column that is mostly numbers has a mistake in it, and must not pass for text."""
    either = pc.or_(*fits.values())
    if 2 * pc.sum(either).as_py() < len(either) - either.null_count:
        return
    row = pc.index(max(fits.values(), key=lambda fit: pc.sum(fit).as_py()), False).as_py()
    value = text[row].as_py()[:40]
    cause = "has another decimal mark than the rest" if either[row].as_py() else "is not a number"
    raise JetlensError(f"line {lines[row]}: {value!r} in column {name!r} {cause}. Mend or remove that line.")
