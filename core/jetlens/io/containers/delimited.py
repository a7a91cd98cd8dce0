"""CSV and its relatives as people save them: any usual separator, titles, comments and blank rows."""

import csv
import io
import itertools
import re
import statistics
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from jetlens.errors import JetlensError
from jetlens.io import limits
from jetlens.io.containers.base import Container, listing
from jetlens.io.containers.cells import is_missing, is_number, typed
from jetlens.io.containers.compression import decompressed
from jetlens.io.containers.cursor import batches_between

_SEPARATORS = (",", ";", "\t", "|", " ")
_HEAD_LINES = 200
_BATCH_CELLS = 50_000
_FAMILIAR = re.compile(r"(event|jet|sample|weight|score|is.signal|label|pt|eta|phi|px|py|pz)([_ ]\w+)?", re.I)
_UNIT = re.compile(r"-*|[(\[]\D*[)\]]|[GMT]eV|rad")
_SAVED_INDEX = re.compile(r"(Unnamed: \d+(\.\d+)?)?", re.I)

Row = tuple[int, Any]  # the line number and the cells


class _Reading(NamedTuple):
    """One way to read the head of a file. The greatest is the most convincing."""

    merit: tuple[float, ...]
    separator: str
    header: list[str]
    first_line: int


class Delimited(Container):
    kind = "CSV"

    def __init__(self, path: Path):
        self.path = path
        head = list(itertools.islice(self._lines(), _HEAD_LINES))
        readings = [reading for separator in _SEPARATORS if (reading := _reading(head, separator))]
        if not readings:
            raise JetlensError(
                "it has no rows of numbers, so the table is empty or the format is unknown. "
                "Give ROOT, Parquet, HDF5, NumPy, CSV or HepMC."
            )
        _, self.separator, self.header, self.first_line = max(readings, key=lambda reading: reading.merit)
        if len(self.header) > limits.TABLE_COLUMNS:
            raise JetlensError(f"it has over {limits.TABLE_COLUMNS:,} columns. Write one row per entry.")
        names = [name for name in self.header if not _SAVED_INDEX.fullmatch(name)]
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise JetlensError(f"the header names {listing(repeated)} more than once. Rename or remove one.")
        self.positions = {name: self.header.index(name) for name in names}
        self.shapes = dict.fromkeys(names, ())

    def _lines(self) -> Iterator[str]:
        with io.TextIOWrapper(decompressed(self.path), encoding="utf-8-sig", newline="") as text:
            try:
                while line := text.readline(limits.TEXT_LINE_BYTES):
                    if len(line) == limits.TEXT_LINE_BYTES:
                        raise JetlensError(
                            "a line is over a million characters long. Write one row per entry."
                        )
                    yield line
            except UnicodeDecodeError:
                raise JetlensError(
                    "the format is unknown, or text that is not UTF-8. Save it as UTF-8."
                ) from None

    def _rows(self) -> Iterator[Row]:
        width = len(self.header)
        lines = itertools.islice(self._lines(), self.first_line - 1, None)
        for line, cells in _split(lines, self.separator, self.first_line, quoted_gaps=width == 1):
            if cells[0][:1] == "#" and _is_comment(cells):
                continue
            if cells[-1] in self.positions and _trimmed(cells) == self.header:
                continue  # files that were joined end to end repeat their header
            if (
                line == self.first_line
                and any(cells)
                and all(_UNIT.fullmatch(cell.strip()) for cell in cells)
            ):
                continue
            if len(cells) != width and (len(cells) < width or any(map(str.strip, cells[width:]))):
                raise JetlensError(
                    f"line {line:,} has {len(cells)} values where the table has {width} columns. Mend "
                    "that line; the file may be truncated, or have commas within unquoted values."
                )
            yield line, tuple(cells)  # which the garbage collector, unlike a list, soon stops visiting

    def _batches(self) -> Iterator[list[Row]]:
        rows = self._rows()
        while batch := list(itertools.islice(rows, max(1, _BATCH_CELLS // len(self.header)))):
            yield batch

    def _length(self, name: str) -> int:
        return sum(1 for _ in self._rows())

    def _read(self, names: list[str], start: int, stop: int) -> dict[str, Any]:
        lines = []
        cells: dict[str, list[pa.Array]] = {name: [] for name in names}
        for batch in batches_between(self.path, "rows", self._batches, start, stop):
            lines.append(pa.array([line for line, _ in batch], pa.int64()))
            for name in names:
                position = self.positions[name]
                cells[name].append(pa.array([row[position] for _, row in batch], pa.large_string()))
        columns = {
            name: pa.chunked_array(parts, pa.large_string()).combine_chunks() for name, parts in cells.items()
        }
        return typed(columns, pa.chunked_array(lines, pa.int64()))


def _split(
    lines: Iterable[str], separator: str, first_line: int = 1, quoted_gaps: bool = False
) -> Iterator[Row]:
    """The rows that are not blank. A lone "" is how pandas writes a missing value in a single column."""
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    # A quotation mark in a comment must not swallow the lines below it.
    lines = ("" if line.isspace() else line.replace('"', "") if line[:1] == "#" else line for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    for cells in reader:
        if "".join(cells).strip() or (cells == [""] and quoted_gaps):
            yield reader.line_num + first_line - 1, cells


def _is_comment(cells: list[str]) -> bool:
    """Neither a spreadsheet's #N/A nor a row of a sample named as ROOT spells Greek: #gamma+jets."""
    named = cells[0][1:2].isalpha() and any(map(is_number, cells[1:]))
    return cells[0].startswith("#") and not is_missing(cells[0]) and not named


def _trimmed(cells: list[str]) -> list[str]:
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _reading(head: list[str], separator: str) -> _Reading | None:
    """Find the header and the first row of data, supposing this separator."""
    try:
        rows = [(line, _trimmed(cells)) for line, cells in _split(head, separator)]
    except csv.Error:
        return None
    plain = [(line, cells) for line, cells in rows if not _is_comment(cells)]
    numeric = [cells for _, cells in plain if any(map(is_number, cells))]
    body = numeric[len(numeric) // 2 :]
    if not body:
        return None
    width = max(statistics.multimode(map(len, numeric[-max(len(body), 5) :])))
    numbers = [
        i for i in range(width) if 2 * sum(is_number(row[i]) for row in body if i < len(row)) > len(body)
    ]

    def is_data(cells: list[str]) -> bool:
        values = [cells[i] for i in numbers if i < len(cells)]
        return any(map(is_number, values)) and 2 * sum(map(is_number, values)) >= len(numbers)

    def is_header(cells: list[str]) -> bool:
        named = [cell for cell in cells if cell]
        if len(cells) >= width and named == [str(i) for i in range(len(named))]:  # pandas' default names
            return len(cells) > len(named) or len(named) > 8 or not all(row[0].isdigit() for row in body)
        values = [cells[i] for i in numbers if i < len(cells)]
        enough = len(cells) >= width and 2 * len(named) >= width
        return enough and not any(is_number(cell) or (cell and is_missing(cell)) for cell in values)

    first = next((i for i, (_, cells) in enumerate(plain) if is_data(cells) and not is_header(cells)), None)
    if first is None:
        return None
    headers = [(line, cells) for line, cells in plain[:first] if is_header(cells)]
    # A title such as "Run, 2024" can look like data, and a row of units like a header.
    familiar = [
        row
        for row in plain[:30]
        if is_header(row[1]) and sum(map(bool, map(_FAMILIAR.fullmatch, row[1]))) > 1
    ]
    familiar = familiar or [row for row in reversed(headers) if any(map(_FAMILIAR.fullmatch, row[1]))]
    if familiar or headers:
        line, header = familiar[0] if familiar else headers[-1]
        line += 1
    elif (
        first
        and separator != " "
        and len(above := plain[first - 1][1]) > 1
        and not any(map(is_number, above))
    ):
        line, header = plain[first][0], above  # too short for its rows, which reading them will report
    else:
        line, header = plain[0][0] if all(map(is_missing, plain[0][1])) else plain[first][0], []
        comments = [cells for number, cells in rows if number < line and _is_comment(cells)]
        if comments:  # numpy.savetxt writes its header as a comment
            header = [name for cell in comments[-1] if (name := cell.lstrip("# "))]
            header = header if len(header) == width else []
    fit = (len(header) >= width) + (len(header) == width)
    share = len(numbers) / width
    return _Reading(
        (fit > 0, len(numbers) if fit else share, fit, width),
        separator,
        header or [f"column_{i}" for i in range(width)],
        line,
    )
