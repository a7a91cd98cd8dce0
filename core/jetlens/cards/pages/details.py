"""The pages after the first: every group and cut, what a referee asks, and each detector by kind."""

from jetlens.cards import wording
from jetlens.cards.pages import charts, grids, tables
from jetlens.cards.pages.sheet import ACROSS, BOTTOM, LEFT, RIGHT, SMALL, WARNING, Sheet, colour_of
from jetlens.cards.pages.tables import Column
from jetlens.cards.results import VERSIONS, Results
from jetlens.plot.chart import short
from jetlens.plot.palette import LIGHT

_ABREAST = 3
_GAP = 0.14


class _Flow:
    """Hands out a sheet with room for what comes next."""

    def __init__(self, results: Results):
        self.name = short(results.name, 60)
        self.sheets: list[Sheet] = []
        self.title = ""

    def start(self, title: str) -> Sheet:
        sheet, self.title = Sheet(), title
        sheet.note(LEFT, sheet.y, f"DETECTOR CARD: {self.name}")
        sheet.write(LEFT, sheet.y + 0.15, title, 14, weight="bold")
        sheet.y += 0.48
        self.sheets.append(sheet)
        return sheet

    def room(self, height: float) -> Sheet:
        return self.sheets[-1] if self.sheets[-1].y + height <= BOTTOM else self.start(self.title)

    def section(self, heading: str, remark: str, height: float) -> Sheet:
        sheet = self.room(0.23 + height)
        sheet.heading(heading, remark)
        return sheet

    def say(self, text: str, **look: str) -> None:
        self.room(0.8).say(text, 7.5, 6, **look)


def pages(results: Results) -> list[Sheet]:
    flow = _Flow(results)
    flow.start("Every group at every cut")
    _groups(flow, results)
    flow.start("What a referee asks")
    for part in (_cautions, _plain_cuts, _comparisons, _variations, _sculpting, _versus, _background):
        part(flow, results)
    for place in range(len(results.detectors)):
        _detector(flow, results, place)
    return flow.sheets


def _in_rows(groups: list[str]) -> list[list[str]]:
    return [groups[start : start + _ABREAST] for start in range(0, len(groups), _ABREAST)]


def _groups(flow: _Flow, results: Results) -> None:
    titles = {"flat": wording.flat_name(results), "raw": "raw"}
    for group, samples in results.groups.items():
        sheet = flow.section(short(group), short(", ".join(samples), 100), tables.breadths_height(results))
        columns = [Column(titles[key], group, rate, key) for key in VERSIONS for rate in results.efficiencies]
        tables.breadths(sheet, results, columns)
        sheet.y += _GAP
    for groups in _in_rows(list(results.groups)):
        sheet = flow.room(2.1)
        for number, group in enumerate(groups):
            left = LEFT + 0.45 + number * ACROSS / _ABREAST
            sheet.write(left, sheet.y, short(group), weight="bold")
            charts.curves(
                sheet, sheet.axes(left, sheet.y + 0.17, ACROSS / _ABREAST - 0.55, 1.6), results, group
            )
        sheet.y += 2.1 + _GAP


def _cautions(flow: _Flow, results: Results) -> None:
    for caution in wording.cautions(results):
        flow.say(caution, color=WARNING)


def _plain_cuts(flow: _Flow, results: Results) -> None:
    if not results.observables:
        return
    rate, height = wording.percent(results.background_efficiency), 0.2 + 0.055 * len(results.observables)
    remark = f"At {rate}. Filled: high values. Open: low ones. Lines: the detector, and chance in grey."
    flow.section("Would a plain cut do?", remark, height + 0.35)
    width = (ACROSS - 0.8) / _ABREAST
    for groups in _in_rows(list(results.groups)):
        sheet = flow.room(height + 0.35)
        for number, group in enumerate(groups):
            axes = sheet.axes(LEFT + 0.8 + number * width, sheet.y, width - 0.15, height)
            charts.cuts(sheet, axes, results, group, named=number == 0)
        sheet.y += height + 0.3 + _GAP


def _comparisons(flow: _Flow, results: Results) -> None:
    flow.section("Is it the seed?", f"Differences in the {wording.headline(results)}, paired jet by jet.", 1)
    single = [short(each.name) for each in results.detectors if len(each.origins) == 1]
    if single:
        flow.say(
            f"There is one training of {', '.join(single)}. An interval then covers the size of the probes "
            "alone, and speaks of that model and not of its method."
        )
    for detector in results.detectors:
        found = results.point(detector.groups[results.group]).flat
        if len(found.trainings) > 1:
            listed = ", ".join(f"{each:.3f}" for each in found.trainings)
            flow.say(
                f"The {len(found.trainings)} trainings of {short(detector.name)} give {listed}. Their spread "
                f"of {found.spread:.2g} is part of its intervals, and of every comparison."
            )
    for comparison in results.comparisons:
        sheet = flow.room(0.3)
        sheet.say(comparison.verdict, 7.5, 2)
        sheet.y -= 0.03
    flow.sheets[-1].y += _GAP


def _variations(flow: _Flow, results: Results) -> None:
    """The first page has room for the standard four of one detector."""
    if len(results.detectors) == 1 and len(results.detectors[0].variations) <= 4:
        return
    height = 0.17 + max(map(tables.variations_height, results.detectors))
    flow.section("Does it survive a change?", "The first training's flat cut stays as it was set.", height)
    for start in range(0, len(results.detectors), 2):
        sheet = flow.room(height)
        for place, detector in enumerate(results.detectors[start : start + 2], start):
            left = LEFT + place % 2 * (ACROSS + 0.3) / 2
            sheet.write(left, sheet.y, short(detector.name), weight="bold", color=colour_of(place))
            tables.variations(sheet, results, detector, left, sheet.y + 0.15, (ACROSS - 0.3) / 2)
        sheet.y += height + _GAP


def _sculpting(flow: _Flow, results: Results) -> None:
    """The first page has the first detector's."""
    places, height = range(1, len(results.detectors)), 1.2
    if not places:
        return
    sheet = flow.section("Do the others sculpt?", "Solid: flat. Dashed: raw.", 0.17 + 2 * (height + 0.35))
    for place in places:
        left, detector = LEFT + 0.45 + (place - 1) * ACROSS / _ABREAST, results.detectors[place]
        sheet.write(left, sheet.y, short(detector.name), weight="bold", color=colour_of(place))
        for number, mass in enumerate(list(detector.sculpting)[:2]):
            top = sheet.y + 0.17 + number * (height + 0.35)
            charts.sculpting(
                sheet, sheet.axes(left, top, ACROSS / _ABREAST - 0.55, height), results, mass, place
            )
    sheet.y += 0.17 + 2 * (height + 0.35) + _GAP


def _versus(flow: _Flow, results: Results) -> None:
    columns, height = list(results.detectors[0].versus), 1.3
    if not columns:
        return
    remark = f"The flat cut at {wording.percent(results.background_efficiency)}, which is the dotted line."
    flow.section("Against the truth?", remark, height + 0.5)
    for column in columns:
        for groups in _in_rows(list(results.groups)):
            sheet = flow.room(height + 0.5)
            for number, group in enumerate(groups):
                left = LEFT + 0.45 + number * ACROSS / _ABREAST
                sheet.note(left, sheet.y, short(group))
                axes = sheet.axes(left, sheet.y + 0.14, ACROSS / _ABREAST - 0.55, height)
                charts.versus(sheet, axes, results, column, group)
            sheet.y += height + 0.5
    flow.sheets[-1].y += _GAP / 2


def _background(flow: _Flow, results: Results) -> None:
    sheet = flow.section("Is it like your background?", "", 0.4 + 0.3 * len(results.detectors))
    sheet.say(" ".join(wording.background(results)), 7.5, 3 + 2 * len(results.detectors))


def _detector(flow: _Flow, results: Results, place: int) -> None:
    detector, rate = results.detectors[place], wording.percent(results.background_efficiency)
    flow.start(f"{short(detector.name)} by kind, at {rate}")
    flow.sheets[-1].say("  ·  ".join(wording.origin(detector)), SMALL - 0.5, 2, color=LIGHT.muted)
    width, height = (ACROSS - grids.NAMES - 0.12) / 2, 1.82
    for group, result in detector.groups.items():
        sheet = flow.room(height + 0.7)
        sheet.write(LEFT, sheet.y, short(group, 16), 10, weight="bold")
        sheet.note(RIGHT, sheet.y + 0.035, grids.key(results, result.kinds), SMALL - 0.5, ha="right")
        for number, version in enumerate(VERSIONS):
            left = LEFT + grids.NAMES + number * (width + 0.12)
            sheet.note(left, sheet.y + 0.035, f"percent kept, {version}" if number == 0 else version)
            grids.grid(
                sheet, results, result.kinds, version, (left, sheet.y + 0.18, width, height), number == 0
            )
        sheet.y += 0.18 + height + grids.AXIS + 0.03
    sheet = flow.section(
        "Efficiency by sample", "Bars: flat. Dots: raw. Kinds ignore the types of particles.", 1.3
    )
    charts.samples(
        sheet, sheet.axes(LEFT + 0.45, sheet.y, ACROSS - 0.45, 0.9), results, detector, colour_of(place)
    )
    sheet.y += 1.3
    grids.worst(flow.room(grids.WORST_HEIGHT - 0.1), results, detector.groups[results.group].worst_kinds)
