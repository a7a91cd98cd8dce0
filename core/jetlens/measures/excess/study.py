"""The results of the resonant studies, arranged and named for the figures and the dashboard to draw."""

from typing import Any

import numpy as np

from jetlens.stored_results import Result

EFFICIENCIES = np.arange(2, 51) / 50
TITLES = {
    "cwola": "CWoLa, screened trees",
    "cwola_paper": "CWoLa, Table 1 trees",
    "cwola_tuned": "CWoLa, tuned with no noise",
    "cwola_retuned": "CWoLa, retuned trees",
    "neural_cwola": "CWoLa, neural",
    "tree_anode": "TreeANODE",
    "tree_anode_decorrelated": "TreeANODE, decorrelated",
    "anode": "ANODE, flows",
    "cathode": "CATHODE",
    "idealised": "Idealised, screened trees",
    "idealised_paper": "Idealised, Table 1 trees",
    "supervised": "Supervised",
}
# Mostly Okabe and Ito's colours. The two methods that share one are never drawn together.
COLOURS = {
    "cwola": "#0072B2",
    "cwola_paper": "#009E73",
    "cwola_tuned": "#9B4DCA",
    "cwola_retuned": "#3355CC",
    "neural_cwola": "#D55E00",
    "tree_anode": "#CC79A7",
    "tree_anode_decorrelated": "#3355CC",
    "anode": "#E69F00",
    "cathode": "#999933",
    "idealised": "#7766DD",
    "idealised_paper": "#44AA99",
    "supervised": "#888888",
}


def find(curves: list[Result], **wanted: Any) -> list[Result]:
    return [curve for curve in curves if all(curve[key] == value for key, value in wanted.items())]


def band(curve: Result) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(signal efficiency, mean SIC, its standard deviation over seeds), where every seed has a SIC."""
    sic = np.array(curve["sic"], dtype=float)
    defined = np.isfinite(sic).all(axis=0)
    return (
        EFFICIENCIES[defined],
        sic[:, defined].mean(axis=0),
        sic[:, defined].std(axis=0, ddof=int(len(sic) > 1)),
    )


def median(curve: Result, key: str) -> float:
    """The median over seeds, and NaN if any seed's value is undefined."""
    return float(np.median(np.array(curve[key], dtype=float)))


def importances(curve: Result) -> np.ndarray:
    """(seeds, 5) shares of the gain: the four features, then all the noise together."""
    shares = np.array(curve["importances"], dtype=float)
    relevant = shares.shape[1] - curve["noise"]
    return np.column_stack([shares[:, :relevant], shares[:, relevant:].sum(axis=1)])


def detector_name(method: str, noise: int) -> str:
    """What an atlas calls a method's score."""
    return f"{method}_noise{noise}" if noise else method
