"""Figures of the resonant studies, drawn from their results."""

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import norm

from jetlens.measures.excess import study as results
from jetlens.measures.excess.study import COLOURS, TITLES
from jetlens.plot.resonance import study as charts
from jetlens.studies.resonant.plan import PARTS
from jetlens.studies.stored import Result


def part(name: str, summary: Result) -> Figure | None:
    """The figure of one of `PARTS`, or None if none of its fits is finished."""
    curves = [curve for setup in PARTS[name] for curve in results.find(summary["curves"], **setup._asdict())]
    if not curves:
        return None
    return _importances(curves, summary["features"]) if name == "fig3" else _sic(curves)


def _panels(rows: int, columns: int, **shared: bool | str) -> tuple[Figure, np.ndarray]:
    figure = Figure(figsize=(max(4.0 * columns, 5.5), 1.0 + 2.7 * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **shared)  # type: ignore[call-overload]


def _sic(curves: list[Result]) -> Figure:
    from jetlens.plot.export import figure_of

    levels, top = sorted({curve["noise"] for curve in curves}), 1.25 * charts.highest_sic(curves)
    panels = [
        charts.sic_chart(results.find(curves, noise=noise), top).but(title=f"{noise} noise features")
        for noise in levels
    ]
    return figure_of(panels, len(panels))


def _importances(curves: list[Result], features: list[str]) -> Figure:
    figure, (panels,) = _panels(1, len(curves), sharey=True)
    for axes, curve in zip(panels, curves, strict=True):
        names = [*features, *[""] * curve["noise"]]
        axes.boxplot(
            np.array(curve["importances"]), tick_labels=names, medianprops={"color": COLOURS[curve["method"]]}
        )
        axes.tick_params(axis="x", rotation=90)
        axes.set(title=f"{TITLES[curve['method']]} ({len(curve['seed'])} seeds)", xlabel="Unlabelled: noise")
    panels[0].set_ylabel("Share of the gain")
    return figure


def decorrelation(result: Result) -> Figure:
    from jetlens.plot.export import figure_of

    return figure_of([charts.decorrelation_chart(result)])


def trials(result: Result) -> Figure:
    """The local significances of the hunts in background alone."""
    figure, (panels,) = _panels(1, 2)
    edges = np.linspace(-4, 4, 17)
    for axes, name in zip(panels, ("disjoint", "shuffled"), strict=True):
        values = [value for cut in result[name] for value in cut["significances"]]
        axes.stairs(np.histogram(np.clip(values, -4, 4), edges)[0], edges, fill=True, color="#56B4E9")
        axes.stairs(len(values) * np.diff(norm.cdf(edges)), edges, color="black", label="Standard normal")
        axes.set(
            title=f"{result['n_trials']} {name} trials, all cuts", xlabel="Local significance", ylabel="Tests"
        )
        axes.legend(fontsize=7, frameon=False)
    return figure
