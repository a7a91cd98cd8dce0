"""Observed against expected in the bins of one column, with their ratio."""

import numpy as np

from jetlens.index.members import fraction
from jetlens.measures.excess.tables import excess_in_column
from jetlens.measures.resolved import ResolvedView
from jetlens.plot.chart import Band, Chart, Curve, Dots, Mark, Marker, Outline, guide, short, steps
from jetlens.plot.histograms import OVERFLOW
from jetlens.plot.palette import CLEAR, GREY, LIGHT, Theme
from jetlens.plot.titles import noun, value_title

_HIGHEST_RATIO = 2.2  # or that many times the ratio of the totals, if that is more
_MARGIN = 0.06  # of the ratio's axis, so that a mark at its end is whole


def column_chart(resolved: ResolvedView, column: str, theme: Theme = LIGHT) -> Chart:
    """The observed histogram over the expected one, with their statistical errors, and the ratio below."""
    edges, counted = excess_in_column(resolved, column)
    table = counted.table.reindex(range(len(edges) - 1), fill_value=0)
    observed, error, expected, band = table.to_numpy(float).T[:4]
    centres, filled, xlim = (edges[:-1] + edges[1:]) / 2, error > 0, (edges[0], edges[-1])

    def marks(unit: np.ndarray | float, names: tuple[str, str]) -> list[Mark]:
        """Everything in multiples of `unit`."""
        line, half = (steps(edges, fraction(each, unit)) for each in (expected, band))
        low, high = (np.nan_to_num(line[:, 1] + sign * half[:, 1], nan=1.0) for sign in (-1, 1))
        y, bar = (fraction(each, unit) for each in (observed, error))
        ends = np.column_stack([y - bar, y + bar, np.nan * y])[filled].ravel()
        return [
            Band(line[:, 0], low, high, GREY, alpha=0.35),
            Curve(line, GREY, names[1], 1.5),
            Outline(np.column_stack([np.repeat(centres[filled], 3), ends]), theme.accent, width=1),
            Dots(np.column_stack([centres, y])[filled], theme.accent, names[0], size=4),
        ]

    def flags(bins: np.ndarray, height: float, marker: Marker) -> Dots:
        points = np.column_stack([centres[bins], np.full(bins.sum(), height)])
        return Dots(points, theme.accent, size=7, fill=CLEAR if marker == "circle" else None, marker=marker)

    ratio = fraction(observed, expected)
    top = _HIGHEST_RATIO * float(np.fmax(1, fraction(observed.sum(), expected.sum())))
    empty, unexpected = ~filled & (band > 0), filled & ~(expected > 0)
    above, below = ~unexpected & (ratio > top), ~unexpected & (ratio < 0)
    odd: list[tuple[np.ndarray, float, Marker, str]] = [
        (empty, 0, "circle", "Circles: nothing is observed."),
        (unexpected, top, "cross", "Crosses: nothing is expected, so there is no ratio."),
        (above, top, "up", "Triangles: ratios beyond the axis."),
        (below, 0, "down", "Triangles: ratios beyond the axis."),
    ]
    lower = marks(expected, ("", ""))
    lower += [guide((xlim[0], 1), (xlim[1], 1)), *(flags(*each[:3]) for each in odd if each[0].any())]
    upper = marks(1.0, (short(counted.observed), counted.expected))
    notes = dict.fromkeys(note for bins, *_, note in odd if bins.any())

    x = value_title(resolved.index.raw if counted.is_hunt else resolved.index, column)
    reach = np.append(observed + error, expected + band).max()
    limits = (-_MARGIN * top, (1 + _MARGIN) * top)
    return Chart(
        [*upper, flags(empty, 0, "circle")] if empty.any() else upper,
        x,
        f"Weighted {noun(resolved.store)} a bin",
        xlim,
        (1.1 * min(observed.min(), expected.min(), -0.02 * reach * empty.any()), 1.1 * reach or 1),
        f"{short(counted.observed)} against {counted.expected}",
        " ".join(["Bars and band: statistical errors.", OVERFLOW, *notes]),
        below=Chart(lower, x, "Ratio", xlim, limits, size=(420, 90), theme=theme),
        theme=theme,
    )
