"""From the text of a table's cells to typed columns. Arrow converts; what is ambiguous is refused."""

import re
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from jetlens.errors import JetlensError
from jetlens.io.containers.spreadsheet import unguarded

MISSING = ("nan", "-nan", "na", "n/a", "<na>", "null", "none", "#n/a", "#num!", "#div/0!", "#value!", "")
_SIGN, _GAP = "[-+\u2212]?", "[ '\u2019\u00a0\u202f]"
# Numbers by their decimal mark, with or without marks between the thousands.
NUMBER = {
    mark: rf"^{_SIGN}(((\d+|[1-9]\d{{0,2}}(([{other}]|{_GAP})\d{{3}})+)([{mark}]\d*)?|[{mark}]\d+)"
    rf"(e{_SIGN}\d+)?|inf|infinity)$"
    for mark, other in (".,", ",.")
}
_ID = re.compile(r"(event|evt|jet|run|id)[ _]?(id|no|number|index|idx)?", re.I)


def typed(columns: dict[str, pa.Array], lines: list[int]) -> dict[str, pa.Array]:
    """Each column as integers, floats, booleans or text. `lines` are the rows' line numbers, for messages."""

    def refuse(name: str, where: pa.Array, problem: str) -> None:
        if (row := pc.index(where, True).as_py()) >= 0:
            value = columns[name][row].as_py().strip()[:40]
            raise JetlensError(f"line {lines[row]}: " + problem.format(value=repr(value), column=repr(name)))

    commas = any(pc.any(pc.match_substring(raw, ",")).as_py() for raw in columns.values())
    arrays, numeric = {}, {}
    for name, raw in columns.items():
        with suppress(pa.ArrowInvalid):  # Most columns are plain decimals, which need none of the checks.
            trial = raw[:100].cast(pa.float64())
            if not commas and name.lower() != "sample" and pc.greater(trial, pc.floor(trial)).true_count:
                arrays[name] = raw.cast(pa.float64())
                continue
        text = pc.utf8_trim_whitespace(raw)
        cells = pc.utf8_lower(text)
        missing = pc.is_in(cells, pa.array([""] if name.lower() == "sample" else MISSING))
        cells = pc.if_else(missing, None, cells)
        fits = {mark: pc.match_substring_regex(cells, NUMBER[mark]) for mark in (".," if commas else ".")}
        best = max(fits.values(), key=lambda fit: fit.true_count)
        either = pc.or_(fits["."], fits.get(",", False))
        if name.lower() != "sample" and either.true_count >= either.false_count:  # a sample may be "170"
            refuse(name, pc.invert(either), "{value} in column {column} is not a number. Mend or remove it.")
            refuse(
                name, pc.invert(best), "{value} in column {column} has another decimal mark. Use only one."
            )
            numeric[name] = cells, "".join(mark for mark in fits if not fits[mark].false_count)
        elif name.lower() != "sample" and set(cells.drop_null().unique()[:3].tolist()) <= {"true", "false"}:
            arrays[name] = pc.equal(cells, "true")
        else:
            arrays[name] = pc.if_else(missing, None, unguarded(text))

    decided = "".join({marks for _, marks in numeric.values() if len(marks) == 1})
    for name, (cells, marks) in numeric.items():
        if len(marks) > 1 and len(decided) != 1:  # the likes of 1,234, and no other column settles it
            doubt = "in column {column}, {value} could have a decimal comma or a thousands separator."
            refuse(name, pc.match_substring(cells, ","), f"{doubt} Save the file with plain decimal points.")
        if is_id := bool(_ID.fullmatch(name)):
            rounded = "the id {value} in column {column} has been rounded. Write the ids out in full."
            refuse(name, pc.match_substring_regex(cells, r"^\d([.,]\d{1,5})?e\+?1[1-9]$"), rounded)
        arrays[name] = _numbers(cells, "," in (marks, decided) and marks != ".", is_id)
    return arrays


def _numbers(cells: pa.Array, decimal_comma: bool, is_id: bool) -> pa.Array:
    cells = pc.replace_substring_regex(cells, rf"\+|{_GAP}|[{'.' if decimal_comma else ','}]", "")
    cells = pc.replace_substring(pc.replace_substring(cells, ",", "."), "\u2212", "-")
    # "3.0" stays a float, unless it is an id or would lose digits.
    exact = is_id or pc.any(pc.match_substring_regex(cells, r"^-?\d{16}")).as_py()
    whole = pc.replace_substring_regex(cells, r"\.0*$", "") if exact else cells
    for kind in (pa.int64(), pa.uint64()) if cells.null_count < len(cells) else ():
        with suppress(pa.ArrowInvalid):
            whole[:100].cast(kind)  # failing on the whole column is slow
            return whole.cast(kind)
    return cells.cast(pa.float64())
