"""The per-jet observables that every atlas holds."""

import pkgutil

import pandas as pd

from jetlens.errors import JetlensError
from jetlens.jets.container import Jets

# Each column's axis label, and the function in this package that computes it, as "module:function". The
# function takes Jets. It returns one value for each jet, or a table that has the column.
OBSERVABLES = {
    "pt": ("pT [GeV]", "kinematics:kinematics"),
    "eta": ("η", "kinematics:kinematics"),
    "phi": ("φ [rad]", "kinematics:kinematics"),
    "mass": ("Mass [GeV]", "kinematics:kinematics"),
    "softdrop_mass": ("Soft-drop mass [GeV]", "softdrop:softdrop_mass"),
    "n_constituents": ("Constituents", "kinematics:multiplicity"),
    "width": ("Width", "kinematics:kinematics"),
    "pt_dispersion": ("pT dispersion", "kinematics:kinematics"),
    "tau1": ("τ₁", "subjettiness:taus_and_ratios"),
    "tau2": ("τ₂", "subjettiness:taus_and_ratios"),
    "tau3": ("τ₃", "subjettiness:taus_and_ratios"),
    "tau4": ("τ₄", "subjettiness:taus_and_ratios"),
    "tau21": ("τ₂₁", "subjettiness:taus_and_ratios"),
    "tau32": ("τ₃₂", "subjettiness:taus_and_ratios"),
    "tau43": ("τ₄₃", "subjettiness:taus_and_ratios"),
}
LABELS = {name: label for name, (label, _) in OBSERVABLES.items()}


def observables(jets: Jets, radius: float | None = None) -> pd.DataFrame:
    """Measure the kinematics, soft-drop mass, shapes and N-subjettiness of jets.

    jets    The `Jets` to measure.
    radius  The R0 that normalises the taus. Default: each jet's own radius, or 0.8 if that is unknown.

    Returns a DataFrame with a row for each jet, and NaN where a value is undefined. As in CMS NanoAOD,
    tau_N = sum(pT dR) / (R0 sum(pT)) uses one-pass kT axes, and soft drop has z_cut = 0.1 and beta = 0.

    >>> jets = Jets.from_padded([[[300, 0, 0], [100, 0.4, 0]]])
    >>> observables(jets).loc[0, ["pt", "mass", "tau21", "tau32"]].round(2).tolist()
    [400.0, 69.74, 0.0, nan]
    """
    jets.warn_if_truncated(
        "their observables, and scores made from those, differ from the whole jets'. Use the atlas's columns"
    )
    if radius is not None:
        if not radius > 0:
            raise JetlensError(f"The jet radius must be positive, got {radius}.")
        jets = jets.with_radius(radius)
    functions = dict.fromkeys(where for _, where in OBSERVABLES.values())
    results = {where: pkgutil.resolve_name(f"jetlens.jets.{where}")(jets) for where in functions}
    return pd.DataFrame(
        {
            name: results[where][name] if isinstance(results[where], pd.DataFrame) else results[where]
            for name, (_, where) in OBSERVABLES.items()
        }
    )
