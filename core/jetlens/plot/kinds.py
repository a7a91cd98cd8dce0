"""Efficiency by kind of jet as a grid, and the breadth against the background efficiency."""

import numpy as np
import pandas as pd

from jetlens.index.kinds import AtlasKinds
from jetlens.measures.breadth.by_kind import THIN_JETS, difference_by_kind, efficiency_by_kind
from jetlens.measures.breadth.values import breadth_curves, breadth_of
from jetlens.measures.resolved import ResolvedView
from jetlens.plot import palette
from jetlens.plot.chart import Chart, Curve, Dots, Image, Labels, Mark, Outline, Scale
from jetlens.plot.curves import UNIT
from jetlens.plot.palette import GREY, LIGHT, Theme
from jetlens.plot.titles import covered_jets, label

CELL_KEY = f"In brackets: under {THIN_JETS} signal jets. Dash: no signal."
_CELL = (40, 32)  # pixels
_PICTURE_X = -1.15  # where the column of mean jets is centred
_NUMBERED_CELLS = 200
_DEEP = 62  # the percentage above which a cell is too dark for dark text
_ON_PALE, _ON_DEEP = LIGHT.text, "#ffffff"
_JET = (*palette.blend("#0b0b1e", "#a1308a", 12), *palette.blend("#a1308a", "#ffe9a0", 20)[1:])
_DIFFERENCE = (*palette.blend("#b4530a", "#f7f7f5", 21), *palette.blend("#f7f7f5", "#1b4f9e", 21)[1:])


def kinds_chart(
    resolved: ResolvedView, detector: str | None = None, minus: str | None = None, theme: Theme = LIGHT
) -> Chart:
    """One detector's efficiency in each kind, or how much higher it is than that of the detector `minus`."""
    kinds = resolved.kinds
    if minus is None:
        table = efficiency_by_kind(resolved, detector)
    else:
        table = difference_by_kind(resolved, detector or resolved.detector, minus)
    note = f"{_measured_jets(resolved)}, at {table.attrs['working_point']}."
    if table.attrs["reason"]:
        return Chart([], "", "", UNIT, UNIT, "Efficiency by kind", note, table.attrs["reason"], theme=theme)
    if minus is None:
        found, (low, high) = table.attrs, table.attrs["interval"]
        breadth = f"{found['breadth']:.3f} ± {(high - low) / 2:.3f} (95%)"
        title = f"{label(resolved.store, found['detector'])}: breadth {breadth} over {found['filled']} kinds"
    else:
        title = " minus ".join(label(resolved.store, name) for name in table.attrs["detectors"])
    chart = grid_chart(kinds, table, theme)
    marks = [*chart.marks, *_picked(kinds, resolved.view.kind)]
    return chart.but(
        marks=marks, title=title, note=f"{note} {cell_key(table)} {table.attrs['breadth_note']}".strip()
    )


def grid_chart(kinds: AtlasKinds, table: pd.DataFrame, theme: Theme = LIGHT, pictures: bool = True) -> Chart:
    """Shapes run down and sizes across. `table` is an efficiency or a difference by kind."""
    n_rows, n_columns = len(kinds.row_names), len(kinds.column_names)
    is_difference = "difference" in table
    percent = 100 * table["difference" if is_difference else "efficiency"].to_numpy(float)
    x, y = table["column"].to_numpy(int), n_rows - 1 - table["row"].to_numpy(int)
    extent, filled = (-0.5, n_columns - 0.5, -0.5, n_rows - 0.5), ~np.isnan(percent)
    values, blank = np.full((n_rows, n_columns), np.nan), np.full((n_rows, n_columns), np.nan)
    values[y, x], blank[y[~filled], x[~filled]] = percent, 0
    scale = cell_scale(is_difference)
    marks: list[Mark] = [Image(blank, extent, Scale((theme.rule,) * 2, (0, 1))), Image(values, extent, scale)]

    points, thin = np.column_stack([x, y]), table["thin"].to_numpy(bool)
    if len(table) <= _NUMBERED_CELLS:
        texts = np.array([cell_text(*cell, is_difference) for cell in zip(percent, thin, strict=True)])
        deep = np.abs(percent) > _DEEP
        for chosen, colour in ((~filled, theme.muted), (filled & ~deep, _ON_PALE), (deep, _ON_DEEP)):
            marks += [Labels(points[chosen], list(texts[chosen]), colour)] if chosen.any() else []
    elif thin.any():
        marks.append(Dots(points[thin], GREY, size=5, marker="cross"))
    details = {
        "Kind": table["label"].to_numpy(str),
        "Signal jets": table["jets"].to_numpy(int),
        "95% interval": [
            "none" if np.isnan(low) else f"{100 * low:.0f} to {100 * high:.0f}%"
            for low, high in table[["low", "high"]].to_numpy(float)
        ],
    }
    marks.append(Dots(points, GREY, size=22, marker="square", alpha=0, details=details))

    left = -0.5
    if pictures and kinds.catalogue is not None:
        left, half = _PICTURE_X - 0.55, 0.5 * _CELL[1] / _CELL[0]
        images = [_framed(jet_picture(kinds.catalogue.shape_image(row))) for row in reversed(range(n_rows))]
        marks.append(Image(np.vstack(images), (_PICTURE_X - half, _PICTURE_X + half, *extent[2:])))
    width = int(np.clip(_CELL[0] * (n_columns - 0.5 - left), 120, 560))
    return Chart(
        marks,
        kinds.column_title,
        "",
        (left, n_columns - 0.5),
        (-0.5, n_rows - 0.5),
        size=(max(width, 300), int(np.clip(_CELL[1] * n_rows, 150, 560))),
        legend=None,
        xticks=kinds.column_names,
        yticks=kinds.row_names[::-1],
        theme=theme,
    )


def cell_key(table: pd.DataFrame) -> str:
    """What the marks in the cells mean, if the grid has any."""
    key = (
        CELL_KEY
        if len(table) <= _NUMBERED_CELLS
        else f"Cross: under {THIN_JETS} signal jets. Grey: no signal."
    )
    return key if (table["jets"] < THIN_JETS).any() else ""


def jet_picture(image: np.ndarray) -> np.ndarray:
    """A mean jet as RGBA pixels. The hardest prong is overexposed, so that the softer ones show."""
    colours = np.array([[*palette.rgb(colour), 255] for colour in _JET], np.uint8).view(np.uint32)[:, 0]
    brightness = (image / (np.quantile(image, 0.99) or image.max())).clip(0, 1) ** 0.75
    return colours[np.rint(brightness * (len(colours) - 1)).astype(int)]


def breadth_chart(resolved: ResolvedView) -> Chart:
    """Each chosen detector's breadth at every background efficiency, with its working point."""
    table, colours = (
        breadth_curves(resolved),
        palette.detector_colours(resolved.store.detectors),
    )
    marks: list[Mark] = []
    for name, curve in table.groupby("detector", sort=False):
        found, colour = breadth_of(resolved, str(name)), colours[str(name)]
        entry = label(resolved.store, str(name)) + ("" if found.reason else f" ({found.value:.3f})")
        marks.append(Curve(curve[["fpr", "breadth"]].to_numpy(float), colour, entry, 2))
        marks.append(Dots(np.array([[found.background_efficiency, found.value]]), colour, size=8))
    if marks:
        marks.append(Curve(np.array([[0.0, 0.0], [1.0, 1.0]]), GREY, "random score", 1))
    return Chart(
        marks,
        "Background efficiency",
        "Breadth",
        UNIT,
        UNIT,
        "Breadth: the mean signal efficiency over kinds",
        f"{_measured_jets(resolved)}. Dots: {table.attrs['working_point']}. " + table.attrs["breadth_note"],
        table.attrs["reason"],
        size=(400, 380),
        legend="right" if len(marks) > 12 else "bottom_right",
    )


def cell_scale(is_difference: bool) -> Scale:
    if is_difference:
        return Scale(_DIFFERENCE, (-100, 100), "Difference in signal efficiency [%]")
    return Scale(palette.EFFICIENCY, (0, 100), "Signal efficiency [%]")


def cell_colours(percent: float, is_difference: bool) -> tuple[str, str]:
    """The colour of a cell, and that of the number on it."""
    scale = cell_scale(is_difference)
    place = round(np.interp(percent, scale.span, (0, len(scale.colours) - 1)))
    return scale.colours[place], _ON_DEEP if abs(percent) > _DEEP else _ON_PALE


def cell_text(percent: float, thin: bool, signed: bool) -> str:
    if np.isnan(percent):
        return "\N{EN DASH}"
    text = f"{round(percent):+d}" if signed and round(percent) else f"{round(percent):d}"
    return f"({text})" if thin else text


def _measured_jets(resolved: ResolvedView) -> str:
    return f"{covered_jets(resolved, resolved.measured)}, for {resolved.describe_signal()}"


def _framed(picture: np.ndarray) -> np.ndarray:
    """Its middle, with a clear margin that parts it from the pictures above and below."""
    return np.pad(picture[2:-2, 2:-2], 1)


def _picked(kinds: AtlasKinds, kind: int | None) -> list[Mark]:
    if kind is None:
        return []
    centre = kinds.table["column"][kind], len(kinds.row_names) - 1 - kinds.table["row"][kind]
    corners = 0.47 * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1], [-1, -1]])
    return [Outline(centre + corners, palette.REGIONS[0], width=2.5)]
