"""The efficiency in each kind as a grid, and the kinds that a detector keeps least, with their pictures."""

import math

import numpy as np
from matplotlib.axes import Axes

import jetlens_pretrained as pretrained
from jetlens.cards import wording
from jetlens.cards.pages.sheet import ACROSS, LEFT, PALE, SMALL, TINY, Sheet, letters
from jetlens.cards.results import Kind, Results, Version
from jetlens.evaluation.breadth import USEFUL_GAIN
from jetlens.jets.preprocess import preprocess
from jetlens.kinds.catalogue import Kinds
from jetlens.measures.breadth.by_kind import THIN_JETS
from jetlens.plot.chart import short
from jetlens.plot.kinds import jet_picture
from jetlens.plot.palette import EFFICIENCY, LIGHT

NAMES = 1.38  # the room to the left of a grid for its rows' names and pictures
AXIS = 0.3  # and below it for its columns'
WORST_HEIGHT = 1.31
_DEEP = 0.4  # the efficiency above which a cell is too dark for dark text
_SMALLEST_CELL = 0.19, 0.11  # that still holds a number


def key(results: Results, kinds: list[Kind]) -> str:
    useful = USEFUL_GAIN * results.background_efficiency**0.5
    parts = [f"Bold: a gain over {USEFUL_GAIN:g}."] if useful < 1 else []
    parts += [f"Brackets: under {THIN_JETS} jets."] if any(kind.thin for kind in kinds) else []
    parts += ["Dash: no signal."] if any(kind.jets == 0 for kind in kinds) else []
    return " ".join(parts)


def catalogue_of(results: Results) -> Kinds | None:
    """Only a shipped one, since the name comes from a file."""
    name = results.catalogue.name
    is_shipped = results.catalogue.standard and name in pretrained.names(pretrained.KINDS)
    return Kinds.load(pretrained.KINDS / name) if is_shipped else None


def grid(
    sheet: Sheet,
    results: Results,
    kinds: list[Kind],
    version: Version,
    frame: tuple[float, float, float, float],
    named: bool = True,
) -> None:
    """`frame` is the cells' left, top, width and height. Colour goes with the root of the efficiency."""
    left, top, width, height = frame
    n_rows = 1 + max((kind.row for kind in kinds), default=0)
    n_columns = 1 + max((kind.column for kind in kinds), default=0)
    across, down = width / n_columns, height / n_rows
    has_numbers = across >= _SMALLEST_CELL[0] and down >= _SMALLEST_CELL[1]
    useful = USEFUL_GAIN * results.background_efficiency**0.5
    for kind in kinds:
        x, y = left + kind.column * across, top + kind.row * down
        value, low, high = (getattr(kind, version + end) for end in ("", "_low", "_high"))
        shade = (
            PALE
            if math.isnan(value)
            else EFFICIENCY[round(np.clip(value, 0, 1) ** 0.5 * (len(EFFICIENCY) - 1))]
        )
        sheet.box(x, y, 0.97 * across, 0.96 * down, shade)
        if has_numbers:
            look = {
                "color": "white" if value > _DEEP else LIGHT.text,
                "weight": "bold" if value > useful else "normal",
            }
            sheet.write(
                x + 0.485 * across, y + down / 2 - 0.045, _cell(value, kind.thin), TINY, ha="center", **look
            )
        kept = "Keeps {} ({version}), from {} to {}".format(
            *map(wording.percent, (value, low, high)), version=version
        )
        gain = f"Gain in significance {value / results.background_efficiency**0.5:.2f}"
        lines = ["No signal"] if math.isnan(value) else [kept, gain, f"{kind.jets:,} signal jets"]
        sheet.hover(x, y, across, down, "\n".join([kind.label, *lines]))

    catalogue = results.catalogue
    step = math.ceil(max(map(len, catalogue.columns), default=0) * 0.05 / across) or 1
    for column in range(0, min(n_columns, len(catalogue.columns)), step):
        sheet.write(
            left + (column + 0.5) * across, top + height + 0.03, catalogue.columns[column], TINY, ha="center"
        )
    sheet.write(left + width, top + height + 0.16, short(catalogue.column_title, 60), SMALL, ha="right")
    if named:
        _rows(sheet, results, left, top, down, n_rows)


def _rows(sheet: Sheet, results: Results, right: float, top: float, down: float, n_rows: int) -> None:
    catalogue = catalogue_of(results)
    if catalogue is not None:
        images = [jet_picture(catalogue.shape_image(row))[2:-2, 2:-2] for row in range(len(catalogue.shapes))]
        strip = np.vstack([np.pad(image, 1) for image in reversed(images)])
        _picture(sheet.axes(right - down - 0.03, top, down, down * len(images)), strip)
        right -= down + 0.03
    names = results.catalogue.rows[:n_rows]
    for row in range(0, len(names), math.ceil(0.1 / down)):
        name = short(names[row], letters(right - LEFT, SMALL))
        sheet.write(right - 0.04, top + (row + 0.5) * down - 0.05, name, SMALL, ha="right")


def _cell(value: float, thin: bool) -> str:
    if math.isnan(value):
        return wording.DASH
    text = f"{100 * value:.1f}" if 0.0005 <= value < 0.0095 and not thin else f"{100 * value:.0f}"
    return f"({text})" if thin else text


def worst(sheet: Sheet, results: Results, kinds: list[Kind]) -> None:
    catalogue, width = catalogue_of(results), (ACROSS + 0.12) / 5
    remark = "One to a row of the grid."
    sheet.heading(
        f"The {short(results.group, 12)} kinds that it keeps least",
        remark + " Left: mean jet. Right: one jet." * bool(catalogue),
    )
    side = 0.52 if catalogue else 0
    for place, kind in enumerate(kinds[:5]):
        left = LEFT + place * width
        if catalogue is not None and kind.kind < len(catalogue):
            _pictures(sheet, catalogue, kind.kind, left, side)
        label = "\n".join(short(line, 28) for line in kind.label.replace(", ", ",\n", 1).split("\n")[:2])
        sheet.write(left, sheet.y + side + 0.05, label, SMALL, weight="bold")
        flat, raw = (wording.percent(float(f"{each:.2g}")) for each in (kind.flat, kind.raw))
        sheet.note(left, sheet.y + side + 0.3, f"flat {flat}, raw {raw}, {kind.jets:,} jets", TINY)
    sheet.y += side + 0.56


def _pictures(sheet: Sheet, catalogue: Kinds, kind: int, left: float, side: float) -> None:
    """The mean over a kind blurs its prongs, so a typical jet stands beside it, on the same scale."""
    reach = catalogue.table()["image_reach"][kind]
    mean, single = (sheet.axes(x, sheet.y, side, side) for x in (left, left + side + 0.04))
    _picture(mean, jet_picture(catalogue.image(kind)))
    mean.text(0.05, 0.05, f"±{reach:.2g} rad", transform=mean.transAxes, color="white", size=5)
    example = catalogue.examples(kind)[:1]
    share, x, y = preprocess(example, int(example.counts[0]))[0].T
    sheet.box(left + side + 0.04, sheet.y, side, side, PALE)
    single.scatter(x, y, 110 * share, color=LIGHT.accent, alpha=0.6, lw=0)
    single.set(xlim=(-reach, reach), ylim=(-reach, reach))
    single.set_axis_off()


def _picture(axes: Axes, pixels: np.ndarray) -> None:
    colours = np.ascontiguousarray(pixels).view(np.uint8).reshape(*pixels.shape, 4)
    axes.imshow(colours, origin="lower", interpolation="bilinear", aspect="auto")
    axes.set_axis_off()
