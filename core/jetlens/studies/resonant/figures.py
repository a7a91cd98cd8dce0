"""Figures of the studies and of a hunt, drawn from their results."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.stats import norm

from jetlens.errors import JetlensError
from jetlens.studies.resonant import charts, results
from jetlens.studies.resonant.plan import PARTS
from jetlens.studies.resonant.results import COLOURS, TITLES
from jetlens.studies.stored import Result

_FORMATS = (".png", ".pdf", ".svg")
_CUT_COLOURS = ("#555555", "#0072B2", "#009E73", "#D55E00", "#CC79A7", "#E69F00")


def check_format(path: Path) -> None:
    if path.suffix.lower() not in _FORMATS:
        raise JetlensError(f"{path}: a figure's name must end in one of {', '.join(_FORMATS)}.")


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


def spectra(windows: list[Result], mass_title: str) -> Figure:
    """For each window, the spectrum and fit after each cut, above the share of each bin that passes."""
    figure, panels = _panels(2, len(windows), sharex="col")
    for (top, bottom), window in zip(panels.T, windows, strict=True):
        _spectrum(top, bottom, window)
        bottom.set_xlabel(mass_title, parse_math=False)
    return figure


def _spectrum(top: Axes, bottom: Axes, window: Result) -> None:
    edges, before = np.array(window["edges"]), np.array(window["cuts"][0]["counts"], dtype=float)
    centres = (edges[:-1] + edges[1:]) / 2
    for number, cut in enumerate(window["cuts"]):
        colour, counts = _CUT_COLOURS[number % len(_CUT_COLOURS)], np.array(cut["counts"], dtype=float)
        verdict = "fails a check" if window.get("refusals") else f"{cut['significance']:+.1f}$\\sigma$"
        label = f"{100 * cut['efficiency']:g}% kept: {verdict}"
        top.errorbar(centres, counts, np.sqrt(counts), fmt="o", ms=3, color=colour, label=label)
        top.stairs(cut["background"], edges, baseline=None, color=colour)
        if number:
            flat = np.where(before > 0, before, np.nan) * cut["efficiency"]
            bottom.errorbar(
                centres, counts / flat, np.sqrt(counts) / flat, fmt="o-", ms=3, lw=0.8, color=colour
            )
    for axes in (top, bottom):
        axes.axvspan(*window["window"], color="grey", alpha=0.12, lw=0)
    top.set(yscale="log", ylabel="Events a bin (lines: sideband fit)", ylim=(0.5, 40 * before.max()))
    top.legend(fontsize=7, frameon=False, ncols=2, loc="upper center")
    bottom.axhline(1, color="grey", ls=":")
    bottom.set_ylabel("Pass rate / mean pass rate")


def trials(result: Result) -> Figure:
    """The background-only hunts: the whole sample's spectra, and the significances of the trials."""
    figure, panels = _panels(2, 2)
    _spectrum(panels[0, 0], panels[1, 0], result["whole"])
    panels[0, 0].set_title(f"Background only: {result['method']}")
    panels[1, 0].set_xlabel("$m_{JJ}$ [TeV]")
    edges = np.linspace(-4, 4, 17)
    for axes, name in zip(panels[:, 1], ("disjoint", "shuffled"), strict=True):
        values = [value for cut in result[name] for value in cut["significances"]]
        axes.stairs(np.histogram(np.clip(values, -4, 4), edges)[0], edges, fill=True, color="#56B4E9")
        axes.stairs(len(values) * np.diff(norm.cdf(edges)), edges, color="black", label="Standard normal")
        axes.set(
            title=f"{result['n_trials']} {name} trials, all cuts", xlabel="Local significance", ylabel="Tests"
        )
        axes.legend(fontsize=7, frameon=False)
    return figure
