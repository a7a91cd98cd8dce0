"""Draws resonant.png from the shipped study: `python docs/images/resonant.py`."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from jetlens.measures.excess.study import COLOURS, TITLES, find
from jetlens.stored_results import shipped

NOISE = (0, 4, 16, 64)
SIMULATED, REAL = (shipped(f"resonant/{name}")["curves"] for name in ("curves", "lhco-curves"))
STYLES = {"plain": ("-", ""), "shifted": ("--", ", log-shifted"), "rotated": (":", ", dependent noise")}
PANELS = {
    "CWoLa": (SIMULATED, ("cwola", "cwola_paper", "cwola_tuned", "cwola_retuned", "neural_cwola")),
    "Density estimation": (SIMULATED, ("tree_anode", "tree_anode_decorrelated", "anode")),
    "References": (SIMULATED, ("supervised", "idealised", "cathode")),
    "Trained on the real events": (REAL, ("idealised", "idealised_paper")),
}


def draw(axes, curves, key, shift):
    curves = sorted(curves, key=lambda curve: curve["noise"])
    method, (line, suffix) = curves[0]["method"], STYLES[curves[0]["variant"]]
    places = [NOISE.index(curve["noise"]) + shift for curve in curves]
    medians = [np.median(curve[key]) for curve in curves]
    axes.plot(places, medians, line, marker="_", ms=10, color=COLOURS[method], label=TITLES[method] + suffix)
    for place, curve in zip(places, curves, strict=True):
        axes.plot([place] * len(curve[key]), curve[key], ".", ms=4, alpha=0.6, color=COLOURS[method])


figure = Figure(figsize=(12, 7), layout="constrained")
panels = figure.subplots(2, len(PANELS), sharex=True)
for (top, bottom), (title, (curves, methods)) in zip(panels.T, PANELS.items(), strict=True):
    series = [find(curves, method=method, variant=variant) for method in methods for variant in STYLES]
    series = list(filter(None, series))
    for number, each in enumerate(series):
        for axes, key in ((top, "sic_at_0.4"), (bottom, "max_sic")):
            draw(axes, each, key, 0.07 * (number - (len(series) - 1) / 2))
    top.set(title=title, ylim=(0, 13))
    bottom.set(xlabel="Noise features", ylim=(0, 18), xticks=range(len(NOISE)), xticklabels=NOISE)
    bottom.legend(loc="upper center", bbox_to_anchor=(0.5, -0.2), frameon=False, fontsize=8.5)
panels[0, 0].set_ylabel("SIC at a signal efficiency of 0.4")
panels[1, 0].set_ylabel("Highest SIC")
figure.savefig(Path(__file__).with_name("resonant.png"), dpi=100)
