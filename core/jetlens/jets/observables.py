"""The per-jet observables that every atlas holds."""

import numpy as np
import pandas as pd

from jetlens.compiled import compiled
from jetlens.jets.container import Jets
from jetlens.jets.softdrop import softdrop_mass
from jetlens.jets.subjettiness import subjettiness
from jetlens.jets.tree import (
    MINUS,
    PHI,
    PLUS,
    PT,
    PX,
    PY,
    RAPIDITY,
    allocate,
    distance_squared,
    invariant_mass,
    load,
    wrapped,
)

LABELS = {
    "pt": "pT [GeV]",
    "eta": "η",
    "phi": "φ [rad]",
    "mass": "Mass [GeV]",
    "softdrop_mass": "Soft-drop mass [GeV]",
    "n_constituents": "Constituents",
    "width": "Width",
    "pt_dispersion": "pT dispersion",
    "tau1": "τ₁",
    "tau2": "τ₂",
    "tau3": "τ₃",
    "tau4": "τ₄",
    "tau21": "τ₂₁",
    "tau32": "τ₃₂",
    "tau43": "τ₄₃",
}
# A smaller tau is the rounding left by particles that coincide.
_ZERO_TAU = 1e-12


def observables(jets: Jets, radius: float = 0.8) -> pd.DataFrame:
    """One row per jet: kinematics, soft-drop mass, shapes and N-subjettiness. An undefined value is NaN.

    tau1..tau4 use one-pass kT axes with beta = 1, normalised with R0 = `radius`. Soft drop has z_cut = 0.1
    and beta = 0. Both are the choices of CMS NanoAOD.

    >>> jets = Jets.from_padded([[[300, 0, 0], [100, 0.4, 0]]])
    >>> observables(jets).loc[0, ["pt", "mass", "tau21", "tau32"]].round(2).tolist()
    [400.0, 69.74, 0.0, nan]
    """
    jets.warn_if_truncated(
        "their observables, and scores made from those, differ from the whole jets'. Use the atlas's columns"
    )
    table = kinematics(jets)
    table["softdrop_mass"] = softdrop_mass(jets, radius=radius)
    table["n_constituents"] = jets.counts
    taus = subjettiness(jets, n_max=4, radius=radius)
    for n in (1, 2, 3, 4):
        table[f"tau{n}"] = taus[:, n - 1]
    for n in (2, 3, 4):
        table[f"tau{n}{n - 1}"] = taus[:, n - 1] / np.where(
            taus[:, n - 2] > _ZERO_TAU, taus[:, n - 2], np.nan
        )
    return table[list(LABELS)]


def kinematics(jets: Jets) -> pd.DataFrame:
    """The observables that need no clustering: pt, eta, phi, mass, width and pt_dispersion."""
    names = ["pt", "eta", "phi", "mass", "width", "pt_dispersion"]
    return pd.DataFrame(_kinematics(jets.particles, jets.offsets), columns=names)


@compiled(error_model="numpy")
def _kinematics(particles: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    values = np.full((len(offsets) - 1, 6), np.nan)
    nodes = allocate(offsets)[0]
    for jet in range(len(values)):
        start, count = offsets[jet], offsets[jet + 1] - offsets[jet]
        if not load(particles[start : start + count], nodes):
            continue
        px, py = nodes[PX, :count].sum(), nodes[PY, :count].sum()
        plus, minus = nodes[PLUS, :count].sum(), nodes[MINUS, :count].sum()
        pt, rapidity, phi = np.hypot(px, py), 0.5 * np.log(plus / minus), np.arctan2(py, px)
        scalar_pt = squares = spread = 0.0
        for i in range(count):
            scalar_pt += nodes[PT, i]
            squares += nodes[PT, i] ** 2
            gap = distance_squared(nodes[RAPIDITY, i] - rapidity, nodes[PHI, i] - phi)
            spread += nodes[PT, i] * np.sqrt(gap)
        values[jet, 0] = pt
        values[jet, 1] = np.arcsinh(0.5 * (plus - minus) / pt) if pt > 0 else np.nan
        values[jet, 2] = wrapped(phi + particles[start, 2])
        values[jet, 3] = invariant_mass(px, py, plus, minus)
        values[jet, 4] = spread / scalar_pt if count > 1 else 0.0
        values[jet, 5] = np.sqrt(squares) / scalar_pt
    return values
