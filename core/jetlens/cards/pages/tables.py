"""The tables of a card: breadths, and what changed jets do to them."""

from collections.abc import Sequence
from dataclasses import dataclass

from jetlens.cards import wording
from jetlens.cards.pages.sheet import LEFT, PALE, RIGHT, SMALL, TEXT, TINY, Sheet, colour_of, letters
from jetlens.cards.results import Detector, Results, Version
from jetlens.plot.chart import short

_NAMES, _HEAD, _ROW, _LINE = 1.5, 0.33, 0.295, 0.165


@dataclass(frozen=True)
class Column:
    """Columns that follow one another with the same `title` share it."""

    title: str
    group: str
    rate: float
    version: Version = "flat"


def breadths_height(results: Results) -> float:
    return _HEAD + _ROW * len(wording.rows(results)) + 0.06


def breadths(sheet: Sheet, results: Results, columns: Sequence[Column]) -> None:
    """A row for each detector and reference. The headline's column is shaded."""
    top, rows, first_group = sheet.y, wording.rows(results), columns[0].group
    width = min((RIGHT - LEFT - _NAMES) / len(columns), 1.4)
    size, lower = (8.5, SMALL) if width > 1 else (7.5, TINY)
    for place, column in enumerate(columns):
        left = LEFT + _NAMES + place * width
        if Column(column.title, results.group, results.background_efficiency) == column:
            sheet.box(left - 0.06, top + 0.15, width - 0.02, _HEAD - 0.15 + _ROW * len(rows), PALE)
        if place == 0 or columns[place - 1].title != column.title:
            span = sum(each.title == column.title for each in columns) * width
            sheet.write(left, top + 0.01, short(column.title, letters(span - 0.15, TEXT)), weight="bold")
        sheet.note(left, top + 0.19, f"at {wording.percent(column.rate)}")
        for number, row in enumerate(rows):
            y, name = top + _HEAD + number * _ROW, row.name(column.group)
            measured = getattr(results.point(row.groups[column.group], column.rate), column.version)
            weight = "bold" if isinstance(row.key, int) else "normal"
            sheet.write(left, y + 0.04, wording.figure(measured), size, weight=weight)
            # In another group, another score may be the best.
            remark = (
                wording.gain(measured)
                if name == row.name(first_group)
                else short(name, letters(width, lower))
            )
            sheet.note(left, y + 0.17, remark, lower)
            sheet.hover(left - 0.06, y, width, _ROW, wording.details(name, column.group, measured))
    for number, row in enumerate(rows):
        y, weight = top + _HEAD + number * _ROW, "bold" if isinstance(row.key, int) else "normal"
        sheet.rule(LEFT, y, _NAMES + width * len(columns))
        title, remark = row.name(first_group), row.role
        if str(row.key).startswith("best"):
            title, remark = remark, title
        title = short(title, letters(_NAMES - 0.25, 8.5))
        sheet.write(LEFT, y + (0.04 if remark else 0.09), title, 8.5, color=colour_of(row.key), weight=weight)
        sheet.note(LEFT, y + 0.17, short(remark))
    sheet.y += breadths_height(results)


def variations_height(detector: Detector) -> float:
    return _LINE * (len(detector.variations) + 2) if detector.variations else 0.4


def variations(
    sheet: Sheet, results: Results, detector: Detector, left: float, top: float, width: float, most: int = 9
) -> None:
    if not detector.variations:
        sheet.paragraph(left, top, width, f"Not measured. {detector.why_no_variations}", 7.5, 3)
        return
    starts = (left, left + width - 1.68, left + width - 0.84)
    for start, title in zip(starts[1:], ("background", "breadth"), strict=True):
        sheet.note(start, top + 0.02, title)
    for number, (name, *cells) in enumerate(wording.variations(detector, results)[:most], 1):
        y = top + number * _LINE
        sheet.rule(left, y, width)
        for start, text in zip(starts, (short(name, letters(width - 1.7, 7.5)), *cells), strict=True):
            sheet.write(start, y + 0.04, text, 7.5)
        if number > 1:
            varied = detector.variations[number - 2]
            lines = [name, ", ".join(f"{key} = {value:g}" for key, value in varied.settings.items())]
            for what, found in (
                ("Background kept", varied.background_efficiency),
                ("Breadth", varied.breadth),
            ):
                lines.append(
                    f"{what} {found.value:.4f}, from {found.interval[0]:.4f} to {found.interval[1]:.4f}"
                )
            sheet.hover(left, y, width, _LINE, "\n".join(lines))
