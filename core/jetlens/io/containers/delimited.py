"""CSV and its relatives as people save them: any usual separator, titles, comments and blank rows."""

import csv
import io
import itertools
import re
import statistics
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from jetlens.errors import JetlensError
from jetlens.io import limits
from jetlens.io.containers.base import Container, listing
from jetlens.io.containers.cells import MISSING, NUMBER, typed
from jetlens.io.containers.compression import decompressed
from jetlens.io.containers.cursor import batches_between
from jetlens.io.containers.spreadsheet import unguarded

_VALUE = re.compile("|".join([*NUMBER.values(), *filter(None, MISSING)]), re.I)
_FAMILIAR = re.compile(r"(event|jet|sample|weight|score|is.signal|label|pt|eta|phi|px|py|pz)([_ ]\w+)?", re.I)
_UNIT = re.compile(r"-*|[(\[]\D*[)\]]|[GMT]eV|rad")
_UNNAMED = re.compile(r"(Unnamed: \d+(\.\d+)?)?", re.I)

_TOP = 200  # lines, among which the header is looked for

Row = tuple[int, Any]  # the line number and the cells


class Delimited(Container):
    kind = "CSV"

    def __init__(self, path: Path, head: bytes):
        super().__init__()
        self.path = path
        lines = io.StringIO(head.decode("utf-8-sig", "replace"), newline="").readlines()
        if len(head) == limits.TEXT_LINE_BYTES and not (lines := lines[:-1]):
            raise JetlensError("a line is over a million characters long. Write one row per entry.")
        sample = lines[:_TOP] + lines[_TOP:][-50:]  # a column may be empty for its first thousands of rows
        readings = list(filter(None, (_reading(sample, separator) for separator in ",;\t| ")))
        if not readings:
            raise JetlensError(
                "it has no rows of numbers, so the table is empty or the format is unknown. "
                "Give ROOT, Parquet, HDF5, NumPy, CSV or HepMC."
            )
        _, self.separator, self.header, self.first_line = max(readings, key=lambda reading: reading[0])
        if len(self.header) > limits.TABLE_COLUMNS:
            raise JetlensError(f"it has over {limits.TABLE_COLUMNS:,} columns. Write one row per entry.")
        self.names = unguarded(pa.array(self.header, pa.string())).to_pylist()
        names = [name for name in self.names if not _UNNAMED.fullmatch(name)]
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise JetlensError(f"the header names {listing(repeated)} more than once. Rename or remove one.")
        self._declare(dict.fromkeys(names, ()))
        for level, _ in enumerate(itertools.takewhile(_UNNAMED.fullmatch, self.header)):
            self.names[level] = f"Unnamed: {level}"
            self.index_levels.append(self.names[level])

    def _batches(self) -> Iterator[list[Row]]:
        with io.TextIOWrapper(decompressed(self.path), encoding="utf-8-sig", newline="") as text:
            rows = self._rows(itertools.islice(text, self.first_line - 1, None))
            while batch := list(itertools.islice(rows, 1 + 50_000 // len(self.header))):
                yield batch

    def _rows(self, lines: Iterable[str]) -> Iterator[Row]:
        width, last = len(self.header), self.header[-1]
        for line, cells in _split(lines, self.separator, self.first_line, quoted_gaps=width == 1):
            # Files that were joined end to end repeat their header.
            if _is_comment(cells) or (last in cells and _trimmed(cells) == self.header):
                continue
            if line == self.first_line and any(cells) and all(map(_UNIT.fullmatch, _trimmed(cells))):
                continue
            if len(cells) != width and (len(cells) < width or _trimmed(cells[width:])):
                raise JetlensError(
                    f"line {line:,} has {len(cells)} values where the table has {width} columns. Mend "
                    "that line; the file may be truncated, or have commas within unquoted values."
                )
            yield line, tuple(cells)  # which the garbage collector, unlike a list, soon stops visiting

    def _length(self, name: str) -> int:
        return sum(map(len, self._batches()))

    def _read(self, names: list[str], start: int, stop: int) -> dict[str, Any]:
        lines, cells = [], {name: [pa.array([], pa.string())] for name in names}
        for batch in batches_between(self.path, "rows", self._batches, start, stop):
            lines += [line for line, _ in batch]
            for name, position in zip(names, map(self.names.index, names), strict=True):
                cells[name].append(pa.array([row[position] for _, row in batch], pa.string()))
        return typed({name: pa.concat_arrays(parts) for name, parts in cells.items()}, lines)


def _split(lines: Iterable[str], separator: str, first: int = 1, quoted_gaps: bool = False) -> Iterator[Row]:
    """The rows that are not blank. A lone "" is how pandas writes a missing value in a single column."""
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    # A quotation mark in a comment must not swallow the lines below it.
    lines = ("" if line.isspace() else line.replace('"', "") if line[:1] == "#" else line for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    for cells in reader:
        if "".join(cells).strip() or (cells == [""] and quoted_gaps):
            yield reader.line_num + first - 1, cells


def _trimmed(cells: Iterable[str]) -> list[str]:
    return list(itertools.dropwhile("".__eq__, [cell.strip() for cell in cells][::-1]))[::-1]


def _values(cells: list[str]) -> int:
    return sum(bool(_VALUE.fullmatch(cell.strip())) for cell in cells)


def _is_comment(cells: list[str]) -> bool:
    """Neither a spreadsheet's #N/A nor a row of a sample named as ROOT spells Greek: #gamma+jets."""
    return cells[0][:1] == "#" and not _values(cells if cells[0][1:2].isalpha() else cells[:1])


def _reading(lines: list[str], separator: str) -> tuple[tuple[float, ...], str, list[str], int] | None:
    """Supposing this separator: how well the file fits it, its header, and the line where its rows start."""
    try:
        rows = list(_split(lines, separator))
    except csv.Error:
        return None
    table = [(line, cells) for line, cells in rows if not _is_comment(cells)]
    tail = [cells for _, cells in table[len(table) // 2 :]]
    if not (body := [cells for _, cells in table if _values(cells)][-max(len(tail), 5) :]):
        return None
    width = max(statistics.multimode(len(_trimmed(cells)) for cells in body))
    room, values = max(statistics.multimode(map(len, body))), statistics.median_high(map(_values, body))
    data = (row for row in table if 2 * _values(row[1][:width]) >= min(values, 2 * len(_trimmed(row[1]))))
    first, top = next(data, table[0])

    # A header's rank: it fits the rows, is no comment, has familiar names, has many, and lies near the rows.
    headers: list[tuple[tuple[int, ...], list[str], int]] = []
    named = list(filter(None, top))
    numbered = named and named == [str(i) for i in range(len(named))] and len(top) >= width  # as pandas does
    if numbered and (not top[0] or len(named) > 8 or not all(cells[0].isdigit() for cells in body)):
        headers.append(((True, True, 0, len(named), first), _trimmed(top), first + 1))
    counted = separator != "," and [cells[0] for cells in body[:2]] in (["0", "1"], ["1", "2"])
    for line, cells in itertools.takewhile(lambda row: row[0] <= _TOP, rows):
        names, comment = _trimmed(cells), _is_comment(cells)
        if comment:  # numpy.savetxt writes its header as one
            names = [name for cell in names if (name := cell.lstrip("# "))]
        elif len(names) == width - 1 and (counted or lines[first - 1][:1] == '"' == lines[line - 1][:1]):
            names = ["", *names]  # R's write.table has no name for the row names
        familiar, fits = min(2, sum(map(bool, map(_FAMILIAR.fullmatch, names)))), width <= len(names) <= room
        # Below the first row of numbers only if that is a title, such as "Run, 2024".
        placed = line < first or (not comment and (familiar == 2 or (familiar and fits and len(top) < width)))
        too_short = not comment and len(names) > 1 and (familiar == 2 or separator != " ")  # reported later
        if placed and (fits or too_short) and not _values(names):
            count = sum(bool(re.search(r"\w", name) and not _UNIT.fullmatch(name)) for name in names)
            rank = fits, not comment, familiar, count, -line if familiar == 2 else line
            headers.append((rank, names, line + 1))
    unnamed = (0, 0, 0, width, 0), [f"column_{i}" for i in range(width)], first if first <= _TOP else 1
    (fit, _, _, count, _), header, start = max(headers, default=unnamed)
    mostly_numbers = 2 * sum(map(bool, map(_values, tail))) >= len(tail)
    return (mostly_numbers, fit, values if fit else values / width, count), separator, header, start
