"""The charts of a card. Each is drawn on axes that a page has placed."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from jetlens.cards import wording
from jetlens.cards.pages.sheet import SMALL, TINY, Sheet, colour_of
from jetlens.cards.results import VERSIONS, Bin, Detector, Estimate, Results, Version
from jetlens.evaluation.breadth import USEFUL_GAIN
from jetlens.plot import style
from jetlens.plot.chart import short
from jetlens.plot.palette import GREY, LIGHT

_DASHES = {"flat": "-", "raw": "--"}
_MOST_SAMPLES = 20


def curves(sheet: Sheet, axes: Axes, results: Results, group: str) -> None:
    """The flat breadth at every cut that the sample supports, in the colours of the table."""
    lowest = min(1e-3, *results.efficiencies) / 2
    axes.set(xscale="log", yscale="log", xlim=(lowest, 1), ylim=(lowest, 1))
    rates = np.geomspace(lowest, 1, 30)
    axes.fill_between(rates, np.minimum(USEFUL_GAIN * rates**0.5, 1), 1, color="#e3f1ea", lw=0)
    key = f"Shaded: a gain over {USEFUL_GAIN:g}"
    axes.text(0.95, 0.05, key, transform=axes.transAxes, ha="right", size=TINY, color=LIGHT.muted)
    for row in reversed(wording.rows(results)):
        result, is_own = row.groups[group], isinstance(row.key, int)
        curve = result.curves.get("flat")
        if curve:
            axes.plot(
                curve.background_efficiency,
                curve.breadth,
                color=colour_of(row.key),
                lw=1.6 if is_own else 0.9,
            )
        for point in result.points if row.key != "random_score" else ():
            axes.plot(point.background_efficiency, point.flat.value, "o", ms=2.5, color=colour_of(row.key))
            text = wording.details(result.name, group, point.flat)
            sheet.hover_at(axes, point.background_efficiency, point.flat.value, text)
    _dress(axes, "Background efficiency", "Flat breadth")
    _plain(axes.xaxis, in_percent=True)
    _plain(axes.yaxis)


def sculpting(sheet: Sheet, axes: Axes, results: Results, mass: str, place: int) -> None:
    """Of the detector in this place on the card."""
    rate, detector, colour = results.background_efficiency, results.detectors[place], colour_of(place)
    found = detector.sculpting[mass]
    heaviest = np.nanmax([1, *(each.centre for each in found.bins)])
    axes.set(yscale="log", ylim=(rate / 20, min(rate * 500, 3)), xlim=(0, 1.06 * heaviest))
    axes.axhline(rate, color=GREY, lw=0.5, ls=":")
    for version in VERSIONS:
        _profile(sheet, axes, found.bins, version, colour, detector.name, band=version == "flat")
    divergences = ", ".join(f"{key} {found.divergence.get(key, np.nan):.3f}" for key in VERSIONS)
    text = f"JSD: {divergences}".replace("nan", wording.DASH)
    axes.text(0.05, 0.94, text, transform=axes.transAxes, va="top", size=TINY, color=colour)
    _dress(axes, wording.column_label(mass), "Background kept")
    _plain(axes.yaxis, in_percent=True)


def versus(sheet: Sheet, axes: Axes, results: Results, column: str, group: str) -> None:
    found = [each.versus.get(column, {}).get(group, []) for each in results.detectors]
    bins = [each for profile in found for each in profile]
    centres = np.array([each.centre for each in bins] or [0.0])
    highest = np.nanmax([2 * results.background_efficiency, *(each.flat.interval[1] for each in bins)])
    is_wide = centres.min() > 0 and centres.max() > 20 * centres.min()
    margin = 0.06 * np.ptp(centres) or 1
    limits = (
        (centres.min() / 1.3, centres.max() * 1.3)
        if is_wide
        else (centres.min() - margin, centres.max() + margin)
    )
    axes.set(xscale="log" if is_wide else "linear", xlim=limits, ylim=(0, min(1.15 * highest, 1)))
    axes.axhline(results.background_efficiency, color=GREY, lw=0.5, ls=":")
    for place, profile in reversed(list(enumerate(found))):
        _profile(sheet, axes, profile, "flat", colour_of(place), results.detectors[place].name, band=True)
    _dress(axes, wording.column_label(column), "Signal kept")
    _plain(axes.yaxis, in_percent=True)
    if is_wide:
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if limits[1] < 100 * limits[0] else (1,)))
        _plain(axes.xaxis)
    elif (centres % 1 == 0).all() and np.ptp(centres) < 12:
        axes.set_xticks(np.unique(centres))
        axes.set_xticks([], minor=True)


def samples(sheet: Sheet, axes: Axes, results: Results, detector: Detector, colour: str) -> None:
    """Of too many samples, those that it keeps least."""
    lowest = np.argsort([each.flat.value for each in detector.samples], kind="stable")[:_MOST_SAMPLES]
    shown = [detector.samples[place] for place in sorted(lowest)]
    places = np.arange(len(shown))
    flat, raw = ([getattr(each, key).value for each in shown] for key in VERSIONS)
    top = np.nanmax([2 * results.background_efficiency, *flat, *raw])
    axes.set(xlim=(-0.7, len(shown) - 0.3), ylim=(0, min(1.15 * top, 1)))
    axes.bar(places, flat, 0.7, color=colour, alpha=0.55, lw=0)
    axes.vlines(places, *np.reshape([each.flat.interval for each in shown], (-1, 2)).T, color=colour, lw=0.8)
    axes.plot(places, raw, "o", ms=2.5, color=LIGHT.text, clip_on=False)
    axes.axhline(results.background_efficiency, color=GREY, lw=0.5, ls=":")
    for place, each in enumerate(shown):
        for version in VERSIONS:
            sheet.hover_at(axes, place, getattr(each, version).value, _kept(detector.name, each, version))
    _dress(axes, "", "Signal kept")
    _plain(axes.yaxis, in_percent=True)
    names = [short(each.label, 16) for each in shown]
    axes.set_xticks(places, names, size=TINY, rotation=25, ha="right", rotation_mode="anchor")
    axes.tick_params(axis="x", which="both", length=0)


def cuts(sheet: Sheet, axes: Axes, results: Results, group: str, named: bool) -> None:
    """Every plain cut's flat breadth, with a line at each detector's and at a random score's."""
    rate = results.background_efficiency
    names = list(dict.fromkeys(each.observable for each in results.observables))
    axes.set(xscale="log", xlim=(rate / 4, 1), ylim=(len(names) - 0.4, -0.6))
    axes.axvline(rate, color=GREY, lw=0.8)
    for place, detector in enumerate(results.detectors):
        axes.axvline(results.point(detector.groups[group]).flat.value, color=colour_of(place), lw=1.2)
    for keeps, face in (("high", colour_of("best_cut")), ("low", "white")):
        chosen = [each for each in results.observables if each.keeps == keeps]
        values = np.array([each.breadth.get(group, np.nan) for each in chosen])
        places = [names.index(each.observable) for each in chosen]
        shown = np.maximum(values, rate / 4)
        axes.plot(shown, places, "o", ms=3.2, mec=colour_of("best_cut"), mfc=face, mew=0.7, clip_on=False)
        for each, value, x, y in zip(chosen, values, shown, places, strict=True):
            sheet.hover_at(axes, x, y, f"{keeps} {each.observable}, {group}\nFlat breadth {value:.4f}")
    _dress(axes, f"Flat breadth, {short(group, 18)}", "")
    _plain(axes.xaxis)
    axes.set_yticks(range(len(names)), names if named else [""] * len(names), size=TINY)
    axes.tick_params(axis="y", which="both", length=0)
    axes.grid(axis="y", color=LIGHT.rule, lw=0.4)


def _profile(
    sheet: Sheet, axes: Axes, bins: list[Bin], version: Version, colour: str, name: str, band: bool
) -> None:
    """What lies under the axis is drawn on it."""
    found: list[Estimate] = [getattr(each, version) for each in bins]
    centres, floor = [each.centre for each in bins], axes.get_ylim()[0]
    values = np.maximum([each.value for each in found], floor)
    if band:
        low, high = np.maximum(np.reshape([each.interval for each in found], (-1, 2)).T, floor)
        axes.fill_between(centres, low, high, color=colour, alpha=0.18, lw=0)
    axes.plot(centres, values, _DASHES[version], color=colour, lw=1.2 if band else 0.9, marker="o", ms=1.8)
    for each, value in zip(bins, values, strict=True):
        sheet.hover_at(axes, each.centre, value, _kept(name, each, version))


def _kept(name: str, part: Bin, version: Version) -> str:
    found: Estimate = getattr(part, version)
    low, high = map(wording.percent, found.interval)
    lines = [
        f"{name}, {version}: {part.label}",
        f"Keeps {wording.percent(found.value)}, from {low} to {high}",
    ]
    return "\n".join([*lines, *([f"{part.jets:,} jets"] if part.jets else [])])


def _dress(axes: Axes, x: str, y: str) -> None:
    style.dress(axes, x, y)
    axes.tick_params(which="major", length=3.5, labelsize=TINY, pad=2, width=0.6)
    axes.tick_params(which="minor", length=1.8, width=0.4)
    axes.spines[:].set_linewidth(0.6)
    for axis in (axes.xaxis, axes.yaxis):
        axis.label.set_fontsize(SMALL)
        axis.labelpad = 2


def _plain(axis: Axis, in_percent: bool = False) -> None:
    """Matplotlib's own labels of a logarithmic axis are mathematics, which a card does not parse."""

    def label(value: float, _: int) -> str:
        return wording.percent(value) if in_percent else f"{value:g}"

    axis.set(major_formatter=FuncFormatter(label), minor_formatter=NullFormatter())
