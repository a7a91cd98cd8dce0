"""The first page, which sums a card up."""

from jetlens.cards import wording
from jetlens.cards.pages import charts, grids, tables
from jetlens.cards.pages.sheet import (
    ACROSS,
    BOTTOM,
    LEFT,
    PALE,
    RIGHT,
    SMALL,
    WARNING,
    Sheet,
    colour_of,
    letters,
)
from jetlens.cards.pages.tables import Column
from jetlens.cards.results import Results
from jetlens.plot.chart import short
from jetlens.plot.palette import LIGHT

_COLUMNS = 6
_BAND, _LAST_ROW = 0.6, 1.75
_LEAST_GRID, _MOST_GRID, _AROUND_GRID = 1.9, 2.6, 0.23 + grids.AXIS + 0.12


def page(results: Results) -> Sheet:
    sheet = Sheet()
    sheet.note(LEFT, sheet.y, "DETECTOR CARD" + ", QUICK" * results.quick)
    sheet.note(RIGHT, sheet.y, wording.jets_name(results), ha="right")
    sheet.write(LEFT, sheet.y + 0.15, short(results.name, 52), 18, weight="bold")
    sheet.y += 0.48
    sheet.say(wording.setting(results), 7.5, 3)
    sheet.say(" ".join(wording.cautions(results)), 7.5, 3, color=WARNING)
    _headline(sheet, results)
    sheet.say(wording.standing(results), 7.5, 3)
    if results.background:
        sheet.say(" ".join(wording.background(results)[:3]), 7.5, 3)
    sheet.y += 0.03
    _breadths(sheet, results)

    room = BOTTOM - sheet.y - _LAST_ROW - _AROUND_GRID
    first = results.detectors[0].groups[results.group]
    with_worst = len(results.detectors) == 1 and room - grids.WORST_HEIGHT >= _LEAST_GRID
    _kinds(sheet, results, min(room - grids.WORST_HEIGHT * with_worst, _MOST_GRID))
    if with_worst:
        grids.worst(sheet, results, first.worst_kinds)
    _last_row(sheet, results)
    return sheet


def _headline(sheet: Sheet, results: Results) -> None:
    """One detector gets three figures, and several get one each."""
    found = [results.point(each.groups[results.group]).flat for each in results.detectors]
    if len(found) == 1 and found[0].kinds_gaining is not None:
        figures = [
            (wording.figure(found[0]), wording.headline(results), 0),
            (f"{found[0].gain:.2f}", "gain in significance, where 1 is none", None),
            (f"{found[0].kinds_gaining} of {found[0].kinds}", "kinds in which the gain is over 2", None),
        ]
    else:
        names = [short(each.name, 34 - 4 * len(found)) for each in results.detectors]
        figures = [
            (wording.figure(each), f"{names[place]}\n{wording.headline(results)}", place)
            for place, each in enumerate(found)
        ]
    top, width = sheet.y + 0.03, ACROSS / len(figures)
    height = _BAND + 0.1 * figures[0][1].count("\n")
    sheet.box(LEFT, top, ACROSS, height, PALE)
    for number, (value, caption, place) in enumerate(figures):
        left, colour = LEFT + 0.14 + number * width, LIGHT.text if place is None else colour_of(place)
        sheet.write(left, top + 0.11, value, 17 if len(figures) < 4 else 13, weight="bold", color=colour)
        sheet.note(
            left, top + 0.38, "\n".join(short(line, letters(width, 7.5)) for line in caption.split("\n")), 7.5
        )
        text = wording.details(results.detectors[place or 0].name, results.group, found[place or 0])
        sheet.hover(left, top, width - 0.14, height, text)
    sheet.y = top + height + 0.09


def _breadths(sheet: Sheet, results: Results) -> None:
    """The headline's group at every cut, then the other groups at the headline's, or else the raw score."""
    rate, group = results.background_efficiency, results.group
    columns = [Column(group, group, each) for each in results.efficiencies]
    others = [Column(each, each, rate) for each in results.groups if each != group]
    columns += others or [Column("raw score", group, rate, "raw")]
    tables.breadths(sheet, results, columns[:_COLUMNS])
    key = "Under each breadth: the gain in significance, and the number of kinds in which it is over 2."
    if "reference" in results.references:
        key += " wide was trained on signals of the probes' families."
    sheet.say(f"{key} {wording.too_tight(results)}", SMALL - 0.5, 3, color=LIGHT.muted)
    sheet.y += 0.07


def _kinds(sheet: Sheet, results: Results, height: float) -> None:
    first = results.detectors[0]
    kinds = first.groups[results.group].kinds
    whose = f", for {short(first.name, 20)}" if len(results.detectors) > 1 else ""
    sheet.heading(f"Percent kept of each {short(results.group, 16)} kind{whose}", grids.key(results, kinds))
    grids.grid(sheet, results, kinds, "flat", (LEFT + grids.NAMES, sheet.y, 3.15, height))
    charts.curves(sheet, sheet.axes(5.65, sheet.y, RIGHT - 5.65, height), results, results.group)
    sheet.y += height + grids.AXIS + 0.12


def _last_row(sheet: Sheet, results: Results) -> None:
    top, first, left = sheet.y, results.detectors[0], 4.78
    sheet.write(LEFT, top, "Sculpting" if len(results.detectors) == 1 else "Its sculpting", 10, weight="bold")
    noise = [f"{each.divergence_of_a_random_cut:.3f}" for each in first.sculpting.values()]
    key = "Solid: flat. Dashed: raw." + "".join(f" A random cut has a JSD of {each}." for each in noise[:1])
    sheet.note(left - 0.22, top + 0.035, key, ha="right")
    for number, mass in enumerate(list(first.sculpting)[:2]):
        axes = sheet.axes(LEFT + 0.42 + 1.98 * number, top + 0.23, 1.6, _LAST_ROW - 0.53)
        charts.sculpting(sheet, axes, results, mass, 0)
        axes.yaxis.label.set_visible(number == 0)
    sheet.write(left, top, "Does it survive a change?", 10, weight="bold")
    tables.variations(sheet, results, first, left, top + 0.2, RIGHT - left, most=5)
    if first.variations:
        whose = short(first.name, 24) if len(results.detectors) > 1 else "the detector"
        whose = f"the first training of {whose}" if len(first.origins) > 1 else whose
        text = f"The jets change, and the flat cut of {whose} stays."
        sheet.paragraph(left, top + 1.26, RIGHT - left, text, SMALL - 0.5, 2, color=LIGHT.muted)
