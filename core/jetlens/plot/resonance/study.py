"""The charts of the resonant study that both its figures and the dashboard show."""

from collections.abc import Mapping, Sequence

import numpy as np

from jetlens.measures.excess import study as results
from jetlens.measures.excess.study import COLOURS, TITLES
from jetlens.plot.chart import Band, Chart, Curve, Dash, Dots, Mark, Outline, strokes
from jetlens.plot.palette import GREY, LIGHT, OTHER, Theme
from jetlens.stored_results import Result

_VARIANTS = {"plain": "", "shifted": ", log-shifted", "rotated": ", dependent noise"}


def highest_sic(curves: Sequence[Result]) -> float:
    return max(np.max(np.add(*results.band(curve)[1:]), initial=1) for curve in curves)


def sic_chart(
    curves: Sequence[Result], top: float, colours: Mapping[str, str] = COLOURS, theme: Theme = LIGHT
) -> Chart:
    """Each method's significance improvement, as the mean and the standard deviation over seeds."""
    marks: list[Mark] = []
    for curve in curves:
        efficiency, mean, spread = results.band(curve)
        colour, seeds = colours[curve["method"]], len(curve["seed"])
        label = f"{TITLES[curve['method']]}{_VARIANTS[curve['variant']]} ({seeds} seed{'s' * (seeds > 1)})"
        dash: Dash = "dashed" if curve["variant"] == "rotated" else "solid"
        marks += [Band(efficiency, mean - spread, mean + spread, colour)] if len(mean) else []
        marks.append(Curve(np.column_stack([efficiency, mean]), colour, label, 2, dash))
    chance = np.linspace(0, 1, 50)
    marks.append(Curve(np.column_stack([chance, np.sqrt(chance)]), GREY, "Random", 1.2, "dotted"))
    return Chart(marks, "Signal efficiency", "Significance improvement", (0, 1), (0, 1.05 * top), theme=theme)


def importance_chart(
    curves: Sequence[Result], features: Sequence[str], colours: Mapping[str, str], theme: Theme
) -> Chart:
    """The share of the trees' gain that each feature gets, and that all the noise gets together."""
    trees = [curve for curve in curves if curve["method"].startswith(("cwola", "idealised"))]
    names, marks = ["all noise", *reversed(features)], []
    for number, curve in enumerate(trees):
        shares = results.importances(curve)[:, ::-1]
        y = np.arange(len(names)) + 0.4 - (number + 0.5) * 0.8 / len(trees)
        bars = ([(0, at), (mean, at)] for at, mean in zip(y, shares.mean(axis=0), strict=True))
        ranges = ([(column.min(), at), (column.max(), at)] for at, column in zip(y, shares.T, strict=True))
        label = f"{TITLES[curve['method']]}: {shares[:, 0].mean():.0%} on noise"
        marks.append(
            Outline(strokes(map(np.array, bars)), colours[curve["method"]], label, 24 / max(len(trees), 2))
        )
        marks.append(Outline(strokes(map(np.array, ranges)), theme.muted, width=1))
    absent = "Only the tree classifiers have it, and none is shown. They are in the plain set."
    return Chart(marks, "Share of the gain", "", (0, 1), (-0.5, len(names) - 0.5), theme=theme).but(
        yticks=names, note="Mean and range over seeds." if trees else absent
    )


def decorrelation_chart(result: Result, theme: Theme = LIGHT) -> Chart:
    """The lighter jet's shifted mass against the dijet mass, before and after decorrelation."""
    dots = [
        Dots(
            np.column_stack([result["mjj"], result[stage]["m_light"]]),
            colour,
            f"{stage} {result[stage]['distance_correlation'][0]:.3f}",
            size=1.2,
            alpha=0.55,
        )
        for stage, colour in (("before", OTHER), ("after", theme.accent))
    ]
    # The sharp lower edge is what moves; the sparse tail would only squeeze it.
    values, masses = result["before"]["m_light"], result["mjj"]
    xlim, ylim = (min(masses), max(masses)), (min(values) - 0.02, float(np.quantile(values, 0.98)))
    note = f"Distance correlation with m_JJ on held-out events. Independence gives {result['floor'][0]:.3f}."
    return Chart(dots, "m_JJ [TeV]", "m_light + ln m_JJ [TeV]", xlim, ylim, note=note, theme=theme)
