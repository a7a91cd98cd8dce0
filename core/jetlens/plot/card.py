"""A detector card as one A4 page. Positions are in inches from the page's top left corner."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter, NullFormatter

from jetlens.index.kinds import AtlasKinds
from jetlens.jets.preprocess import preprocess
from jetlens.kinds.catalogue import Kinds
from jetlens.plot import card_text, elements, export, palette, style
from jetlens.plot.card_text import Results
from jetlens.plot.chart import Image, short
from jetlens.plot.kinds import cell_key, grid_chart, jet_picture
from jetlens.plot.palette import GREY, LIGHT

_WIDTH, _HEIGHT, _LEFT, _RIGHT = 8.27, 11.69, 0.55, 7.72
_COLOURS = {"detector": LIGHT.accent, "reference": "#009e73", "mass_cut": "#e76300", "random_score": GREY}
_WARNING = "#b3261e"
_SMALL, _TEXT = 7.0, 8.0
_LETTER = 0.0066  # the inches that an average letter takes for each point of its size
_MOST_SAMPLES = 16


def page(results: Results, kinds: AtlasKinds) -> Figure:
    figure = Figure(figsize=(_WIDTH, _HEIGHT))
    _write(figure, _LEFT, 0.4, "DETECTOR CARD", _SMALL, color=LIGHT.muted)
    _write(
        figure,
        _LEFT,
        0.55,
        short(results["name"], 48),
        18,
        weight="bold",
    )
    _paragraph(figure, _LEFT, 0.9, _RIGHT - _LEFT, card_text.setting(results))
    _paragraph(
        figure, _LEFT, 1.2, _RIGHT - _LEFT, " ".join(card_text.cautions(results)), _SMALL, 3, color=_WARNING
    )
    _breadths(figure, results, 1.62)
    _grids(figure, results, kinds, 3.72)
    _worst(figure, results, kinds, 7.2)
    _sculpting(figure, results, 8.85)
    _samples(figure, results, 8.85)
    _heading(figure, 5.5, 8.85, "Your background")
    _paragraph(figure, 5.5, 9.1, _RIGHT - 5.5, " ".join(card_text.background(results)), 7.5, 14)
    _paragraph(figure, _LEFT, 11.08, _RIGHT - _LEFT, card_text.versions(results), 6.5, 3, color=LIGHT.muted)
    return style.finished(figure)


def _breadths(figure: Figure, results: Results, top: float) -> None:
    _heading(figure, _LEFT, top, "Breadth")
    names, step = card_text.names(results), 0.27
    for x, title in ((2.35, card_text.flat_name(results)), (3.6, "raw")):
        _write(figure, x, top + 0.22, title, _TEXT, color=LIGHT.muted)
    for place, (key, name) in enumerate(names.items()):
        y, weight = top + 0.44 + step * place, "bold" if key == "detector" else "normal"
        _write(figure, _LEFT, y, name, 9 if len(name) < 28 else _SMALL, color=_COLOURS[key], weight=weight)
        for x, version in ((2.35, "flat"), (3.6, "raw")):
            measured = results["breadth"][key][version]
            _write(figure, x, y, card_text.breadth(measured), 9, weight=weight)
            bar = _axes(figure, x, y + 0.145, 1.05, 0.05)
            bar.barh(
                [0, 0], [1, measured["value"] * measured["comparable"]], color=[LIGHT.rule, _COLOURS[key]]
            )
            bar.set(xlim=(0, 1), ylim=(-0.4, 0.4))
            bar.set_axis_off()
    _paragraph(
        figure, _LEFT, top + 0.52 + step * len(names), 4.1, card_text.against_reference(results), 7.5, 3
    )

    axes, rate = _axes(figure, 5.35, top + 0.05, _RIGHT - 5.35, 1.58), results["background_efficiency"]
    for key in reversed(names):
        for version in ("flat", "raw") if key == "detector" else ("raw",) if key == "mass_cut" else ("flat",):
            curve, dash = results["breadth"][key][version]["curve"], "-" if version == "flat" else "--"
            # No cut lies between two points of a score with few values.
            steps = "steps-post" if len(curve["breadth"]) < 30 else "default"
            axes.plot(
                *curve.values(),
                dash,
                color=_COLOURS[key],
                lw=1.5 if key == "detector" else 1,
                drawstyle=steps,
            )
    axes.axvline(rate, color=GREY, lw=0.5, ls=":")
    axes.set(xscale="log", xlim=(min(3e-3, rate / 2), 1), ylim=(0, 1))
    _dress(axes, "Background efficiency", "Breadth")
    axes.xaxis.set(major_formatter=FuncFormatter(lambda x, _: f"{x:g}"), minor_formatter=NullFormatter())
    axes.text(0.05, 0.94, "solid: flat\ndashed: raw", transform=axes.transAxes, va="top", size=_SMALL)


def _grids(figure: Figure, results: Results, kinds: AtlasKinds, top: float) -> None:
    _heading(figure, _LEFT, top, "Signal efficiency by kind, in percent")
    table, left, gap = pd.DataFrame(results["kinds"]), 1.72, 0.1
    _write(figure, _RIGHT, top + 0.03, cell_key(table), _SMALL, color=LIGHT.muted, ha="right")
    charts = {}
    for version in ("flat", "raw"):
        columns = {version: "efficiency", f"{version}_low": "low", f"{version}_high": "high"}
        charts[version] = grid_chart(kinds, table.rename(columns=columns), pictures=version == "flat")
    cell = (_RIGHT - left - gap) / sum(np.ptp(chart.xlim) for chart in charts.values())
    for version, chart in charts.items():
        axes = _axes(figure, left, top + 0.4, cell * np.ptp(chart.xlim), 2.55 if kinds.catalogue else 2.25)
        # The numbers in the cells stand in for a colour bar.
        marks = [mark.without_bar() if isinstance(mark, Image) else mark for mark in chart.marks]
        export.draw(elements.overlay(chart.but(marks=marks)), axes)
        for text in axes.findobj(Text):
            text.set_fontsize(6.5)
        axes.tick_params(labelsize=_SMALL if len(chart.yticks) <= 16 else 5, labelleft=version == "flat")
        axes.set_xlabel(chart.x, fontsize=_TEXT, loc="right")
        axes.spines[:].set_visible(False)
        title = card_text.flat_name(results) if version == "flat" else "raw"
        axes.set_title("", loc="left")
        _write(figure, left + cell * (-0.5 - chart.xlim[0]), top + 0.25, title, _TEXT, color=LIGHT.muted)
        left += cell * np.ptp(chart.xlim) + gap


def _worst(figure: Figure, results: Results, kinds: AtlasKinds, top: float) -> None:
    _heading(figure, _LEFT, top, "The kinds that it keeps least")
    note = "By the better of raw and flat, at most one from each row."
    note += " Left: mean jet. Right: one jet." * (kinds.catalogue is not None)
    _write(figure, _RIGHT, top + 0.03, note, _SMALL, color=LIGHT.muted, ha="right")
    width = (_RIGHT - _LEFT + 0.12) / 5
    for place, kind in enumerate(results["worst_kinds"]):
        left, y = _LEFT + place * width, top + 0.27
        if kinds.catalogue is not None:
            _pictures(figure, kinds.catalogue, kind["kind"], left, y, (width - 0.16) / 2)
            y += 0.71
        label = kind["label"].replace(", ", ",\n", 1)
        _write(figure, left, y, "\n".join(short(line, 28) for line in label.split("\n")), 7.5, weight="bold")
        shares = {"raw": "raw", "flat": "flat", "reference_flat": "wide"}
        kept = ", ".join(f"{name} {kind[key]:.0%}" for key, name in shares.items() if key in kind)
        _write(figure, left, y + 0.27, f"{kept}\nof {kind['jets']:,} jets", _SMALL, color=LIGHT.muted)


def _pictures(figure: Figure, catalogue: Kinds, kind: int, left: float, top: float, side: float) -> None:
    """The mean over a kind blurs its prongs, so a typical jet stands beside it, on the same scale."""
    reach, pixels = catalogue.table()["image_reach"][kind], jet_picture(catalogue.image(kind))
    mean, single = (_axes(figure, x, top, side, side) for x in (left, left + side + 0.04))
    mean.imshow(pixels.view(np.uint8).reshape(*pixels.shape, 4), origin="lower", interpolation="bicubic")
    mean.text(0.05, 0.04, f"±{reach:.2g} rad", transform=mean.transAxes, color="white", size=5.5)
    mean.set_axis_off()
    example = catalogue.examples(kind)[:1]
    share, x, y = preprocess(example, int(example.counts[0]))[0].T
    single.scatter(x, y, 130 * share, color=LIGHT.accent, alpha=0.6, lw=0)
    single.set(xlim=(-reach, reach), ylim=(-reach, reach), xticks=[], yticks=[], facecolor="#f3f4f7")
    single.spines[:].set_visible(False)


def _sculpting(figure: Figure, results: Results, top: float) -> None:
    _heading(figure, _LEFT, top, "Sculpting")
    found, axes = results["sculpting"], _axes(figure, _LEFT + 0.42, top + 0.27, 1.85, 1.5)
    for version, dash in (("raw", "--"), ("flat", "-")):
        each = found[version]
        divergence = "undefined" if np.isnan(each["divergence"]) else f"{each['divergence']:.3f}"
        axes.fill_between(found["mass"], each["low"], each["high"], color=LIGHT.accent, alpha=0.18, lw=0)
        axes.plot(
            found["mass"], each["efficiency"], dash, color=LIGHT.accent, label=f"{version}, JSD {divergence}"
        )
    axes.axhline(results["background_efficiency"], color=GREY, lw=0.5, ls=":")
    axes.set(xlim=(0, None), ylim=(0, 1.4 * np.nanmax([*found["raw"]["high"], *found["flat"]["high"]])))
    axes.set_yticks([tick for tick in axes.get_yticks() if tick <= min(1, axes.get_ylim()[1])])
    _dress(
        axes,
        "Jet mass [GeV]" if found["column"] == "mass" else "Soft-drop mass [GeV]",
        "Background efficiency",
    )
    axes.legend(frameon=False, fontsize=_SMALL, loc="upper left", handlelength=1.8, labelspacing=0.25)


def _samples(figure: Figure, results: Results, top: float) -> None:
    _heading(figure, 3.1, top, "Efficiency by sample")
    samples = sorted(results["samples"], key=lambda each: each["flat"])[:_MOST_SAMPLES]
    samples.sort(key=lambda each: palette.natural_order(each["sample"]), reverse=True)
    axes, places = _axes(figure, 3.85, top + 0.27, 1.4, 1.5), np.arange(len(samples))
    axes.barh(places, [each["flat"] for each in samples], 0.7, color=LIGHT.accent, alpha=0.55, lw=0)
    axes.plot([each["raw"] for each in samples], places, "o", ms=2.5, color=LIGHT.text, clip_on=False)
    axes.axvline(results["background_efficiency"], color=GREY, lw=0.5, ls=":")
    lowest = f", lowest {_MOST_SAMPLES}" * (len(results["samples"]) > _MOST_SAMPLES)
    _dress(axes, f"Bars: flat, dots: raw{lowest}", "")
    axes.set(xlim=(0, 1), ylim=(-0.7, len(samples) - 0.3))
    axes.set_yticks(places, [short(each["sample"], 16) for each in samples], size=6)
    axes.tick_params(axis="y", which="both", length=0)


def _axes(figure: Figure, left: float, top: float, width: float, height: float) -> Axes:
    return figure.add_axes((left / _WIDTH, 1 - (top + height) / _HEIGHT, width / _WIDTH, height / _HEIGHT))


def _dress(axes: Axes, x: str, y: str) -> None:
    style.dress(axes, x, y)
    axes.tick_params(which="major", length=3.5, labelsize=_SMALL)
    axes.tick_params(which="minor", length=1.8)
    for label in (axes.xaxis.label, axes.yaxis.label):
        label.set_fontsize(_TEXT)


def _write(figure: Figure, left: float, top: float, text: str, size: float, **look: Any) -> None:
    look.setdefault("color", LIGHT.text)
    figure.text(left / _WIDTH, 1 - top / _HEIGHT, text, size=size, va="top", **look)


def _heading(figure: Figure, left: float, top: float, text: str) -> None:
    _write(figure, left, top, text, 10, weight="bold")


def _paragraph(
    figure: Figure,
    left: float,
    top: float,
    width: float,
    text: str,
    size: float = _TEXT,
    lines: int = 2,
    **look: Any,
) -> None:
    wrapped = textwrap.fill(text, int(width / (_LETTER * size)), max_lines=lines, placeholder=" …")
    _write(figure, left, top, wrapped, size, linespacing=1.25, **look)
