"""A hunt: the spectrum and fit after each cut, the pass rates, and the scan over windows."""

from itertools import cycle

import numpy as np

from jetlens.measures.excess.contrasts import REFUSED
from jetlens.plot import palette
from jetlens.plot.chart import Band, Chart, Curve, Dots, Mark, Outline, guide, steps
from jetlens.plot.palette import LIGHT, Theme
from jetlens.search.result import HuntCut, HuntResult, HuntWindow, global_in_words, local_significance

_FLOOR = 0.4  # of the log axis, just under one event
_SHOWN_PEAK = 2.0  # the local significance from which a fitted peak is drawn
_LINES = "Dots: events. Solid: the fitted background. Dashed: with the peak, where that reaches 2 sigma."
_OLDER_LINES = "Dots: events. Lines: the background, fitted outside the shaded window."


def cut_colours(hunt: HuntResult, theme: Theme) -> dict[float, str]:
    shares = sorted({cut.efficiency for window in hunt.windows for cut in window.cuts} - {1}, reverse=True)
    return {1: theme.muted} | dict(zip(shares, cycle(palette.SAMPLES)))


def spectra_chart(
    hunt: HuntResult, window: HuntWindow, theme: Theme = LIGHT, chosen: HuntCut | None = None
) -> Chart:
    edges, colours = np.array(window.edges), cut_colours(hunt, theme)
    centres, top = (edges[:-1] + edges[1:]) / 2, 3 * max(*window.cuts[0].counts, 1)
    marks: list[Mark] = [
        Band(np.array(window.window), np.full(2, _FLOOR), np.full(2, top), theme.muted, "", 0.1)
    ]
    for cut in (each for each in window.cuts if each is chosen or each in window.main_cuts):
        counts, colour = np.array(cut.counts, float), colours[cut.efficiency]
        x, y = centres[counts > 0], counts[counts > 0]
        ends = np.column_stack([(y - np.sqrt(y)).clip(_FLOOR / 2), y + np.sqrt(y), np.nan * y])
        if cut.signal and local_significance(hunt, window, cut) >= _SHOWN_PEAK:
            with_peak = np.fmax(np.add(cut.background, cut.signal), _FLOOR / 2)
            marks.append(Curve(np.column_stack([centres, with_peak]), colour, width=1.2, dash="dashed"))
        marks += [
            Curve(steps(edges, np.fmax(cut.background, _FLOOR / 2)), colour, width=1.5),
            Outline(np.column_stack([np.repeat(x, 3), ends.ravel()]), colour, width=1),
            Dots(np.column_stack([x, y]), colour, cut.describe(), size=5),
        ]
    return Chart(
        marks,
        hunt.mass,
        "Events a bin",
        (edges[0], edges[-1]),
        (_FLOOR, top),
        _titled(hunt, f"Window {window.describe()}"),
        _OLDER_LINES if hunt.is_older else _LINES,
        log_y=True,
        legend="right",
        theme=theme,
    )


def rates_chart(hunt: HuntResult, window: HuntWindow, theme: Theme = LIGHT) -> Chart:
    """The share of each bin that passes each cut, over the mean. A cut that ignores the mass gives 1."""
    edges, before = np.array(window.edges), np.array(window.cuts[0].counts, float)
    centres, colours, top = (edges[:-1] + edges[1:]) / 2, cut_colours(hunt, theme), 1.5
    marks: list[Mark] = [guide((edges[0], 1), (edges[-1], 1))]
    for cut in window.main_cuts[1:]:
        flat = np.where(before > 0, before, np.nan) * cut.efficiency
        rates, errors = np.array(cut.counts) / flat, np.sqrt(cut.counts) / flat
        ends, colour = (
            np.column_stack([rates - errors, rates + errors, np.nan * rates]),
            colours[cut.efficiency],
        )
        marks += [
            Curve(np.column_stack([centres, np.array(cut.background) / flat]), colour, width=1.2),
            Outline(np.column_stack([np.repeat(centres, 3), ends.ravel()]), colour, width=1),
            Dots(np.column_stack([centres, rates]), colour, cut.describe(), size=5),
        ]
        # A nearly empty bin must not set the scale.
        top = max(top, 1.1 * np.max((rates + errors)[flat > 1], initial=0))
    shade = Band(np.array(window.window), np.zeros(2), np.full(2, top), theme.muted, "", 0.1)
    xlim = edges[0], edges[-1]
    return Chart(
        [shade, *marks], hunt.mass, "Pass rate over its mean", xlim, (0, top), legend=None, theme=theme
    )


def hunt_charts(hunt: HuntResult) -> list[Chart]:
    """All that `Hunt.plot` draws."""
    return [spectra_chart(hunt, hunt.best_window), rates_chart(hunt, hunt.best_window), scan_chart(hunt)]


def scan_chart(
    hunt: HuntResult, chosen: tuple[HuntWindow, HuntCut] | None = None, theme: Theme = LIGHT
) -> Chart:
    """Each test's local significance, at the centre of its window."""
    xlim = min(each.window[0] for each in hunt.windows), max(each.window[1] for each in hunt.windows)
    chart = Chart([], f"Centre of the window, {hunt.mass}", "Local significance", xlim, (-1, 1), theme=theme)
    if hunt.is_refused:
        return chart.but(reason=REFUSED)
    marks: list[Mark] = [guide((xlim[0], 0), (xlim[1], 0))]
    for efficiency, colour in cut_colours(hunt, theme).items():
        tests = [(each, cut) for each in hunt.windows for cut in each.cuts if cut.efficiency == efficiency]
        points = np.array([_place(hunt, *test) for test in tests])
        details = {
            "Window": [window.describe() for window, _ in tests],
            "Observed": [f"{cut.observed:,}" for _, cut in tests],
            "Expected": [f"{cut.expected:,.1f}" for _, cut in tests],
        }
        marks += [
            Curve(points, colour, width=1.2),
            Dots(points, colour, tests[0][1].describe(), 6, details=details),
        ]
    failed = [(np.mean(each.window), 0) for each in hunt.windows if each.refusals]
    if failed:
        marks.append(Dots(np.array(failed), theme.text, "failed a check", marker="cross"))
    if chosen:
        marks.append(Dots(np.array([_place(hunt, *chosen)]), theme.text, size=14, fill=palette.CLEAR))
    values = np.nan_to_num(
        [local_significance(hunt, window, cut) for window in hunt.windows for cut in window.cuts]
    )
    ylim = min(-2.0, values.min() - 0.5), max(3.5, 1.1 * values.max())
    title = _titled(hunt, f"{global_in_words(hunt.global_significance or 0.0)} global")
    return chart.but(marks=marks, ylim=ylim, title=title, legend="right")


def nearest_test(hunt: HuntResult, x: float, y: float) -> tuple[int, float]:
    """The place of the window, and the cut, whose dot in the scan is nearest to a point."""
    place = int(np.argmin([abs(np.mean(each.window) - x) for each in hunt.windows]))
    window = hunt.windows[place]
    gaps = np.nan_to_num([abs(local_significance(hunt, window, cut) - y) for cut in window.cuts])
    return place, window.cuts[gaps.argmin()].efficiency


def _titled(hunt: HuntResult, text: str) -> str:
    return (f"{hunt.name}: " if hunt.name else "") + text + ", by the older statistic" * hunt.is_older


def _place(hunt: HuntResult, window: HuntWindow, cut: HuntCut) -> tuple[float, float]:
    return float(np.mean(window.window)), local_significance(hunt, window, cut)
