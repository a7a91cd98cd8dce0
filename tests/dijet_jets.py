"""Atlases of two-jet events with a known resonance, for the tests of hunts and their maps."""

import numpy as np
import pandas as pd
from brute_force import atlas_of
from resonances import falling

from jetlens import Atlas, Jets
from jetlens.jets.kinematics import kinematics
from jetlens.search.events import read_events


def jet_table(n_background, n_signal, seed=0, drift=0.0):
    """Two rows an event, shuffled. The signal's jets weigh 500 and 100 GeV, and have a low tau21.

    The map shows the mass and tau21. `drift` is the share of the dijet mass that is added to each jet's.
    """
    rng, n = np.random.default_rng(seed), n_background + n_signal
    is_signal = np.arange(n) >= n_background
    mjj = 1000 * np.append(falling(rng, n_background), rng.normal(3.5, 0.07, n_signal).clip(3.11, 3.89))
    mass = np.where(is_signal[:, None], rng.normal([500, 100], [15, 6], (n, 2)), rng.gamma(3, 60, (n, 2)))
    mass = mass + drift * (mjj[:, None] - 3100)
    tau21 = np.where(is_signal[:, None], rng.beta(8, 30, (n, 2)), rng.beta(4, 3, (n, 2)))
    pt = np.full((n, 2), [1250.0, 1200.0])
    transverse = np.hypot(pt, mass)
    # Back to back, with the rapidities that give the dijet mass.
    gap = np.arccosh(((mjj**2 - (mass**2).sum(1)) / 2 - pt.prod(1)) / transverse.prod(1))
    eta = np.arcsinh(transverse / pt * np.sinh(gap[:, None] * [0.5, -0.5]))
    x, y = mass / 1500, 0.6 * tau21 - 0.3
    per_jet = {"pt": pt, "eta": eta, "phi": np.full((n, 2), [0, np.pi]), "mass": mass, "tau21": tau21}
    per_jet |= {"euclidean_x": x, "euclidean_y": y, "score_prongs": -tau21, "kind": (mass // 100).astype(int)}
    per_jet |= {"poincare_x": x / (1 + np.hypot(x, y)), "poincare_y": y / (1 + np.hypot(x, y))}
    per_event = {
        "sample": np.where(is_signal, "Wprime", "QCD"),
        "is_signal": is_signal,
        "event": np.arange(n),
    }
    columns = {name: values.ravel() for name, values in per_jet.items()}
    columns |= {name: np.repeat(values, 2) for name, values in (per_event | {"true_mjj": mjj}).items()}
    return pd.DataFrame(columns).assign(jet=np.tile([0, 1], n)).sample(frac=1, random_state=seed)


def dijet_atlas(folder, n_background=6000, n_signal=200, **options):
    return atlas_of(jet_table(n_background, n_signal, **options).reset_index(drop=True), folder)


def simulated_events(n_background, n_signal, seed=0):
    """Simulated QCD and W' events as `Jets`, which reach into the sidebands, without running Pythia.

    The shipped atlas has such jets, but only inside the window and with only their hardest particles. Each
    jet gets its whole pT back, and is moved along the beam until the event has a mass of the shipped sample.
    """
    rng, atlas, sample = np.random.default_rng(seed), Atlas.open("dijets"), read_events("dijets")
    table = atlas.to_pandas().sort_values(["sample", "event", "jet"])
    rows, mjj = [], []
    for label, count in enumerate((n_background, n_signal)):
        rows.append(table.index[table.is_signal == label][: 2 * count])
        mjj.append(rng.choice(sample.masses[sample.labels == label], count))
    table, mjj = table.loc[np.concatenate(rows)], np.concatenate(mjj)
    particles = atlas.jets(table.index.to_numpy()).to_padded()[..., :3].copy()
    particles[..., 0] *= (table.pt / particles[..., 0].sum(axis=1)).to_numpy()[:, None]
    own = kinematics(Jets.from_padded(particles))
    pt, eta, phi, mass = (own[name].to_numpy().reshape(-1, 2) for name in ("pt", "eta", "phi", "mass"))
    transverse = np.hypot(pt, mass)
    products = (mjj**2 - (mass**2).sum(1)) / 2 + pt.prod(1) * np.cos(phi @ [1, -1])
    # An event whose jets are too hard for its mass is given softer ones.
    softer = np.minimum(1, np.sqrt(products / transverse.prod(1) / 1.001))
    gap = np.arccosh(products / transverse.prod(1) / softer**2)
    particles[..., 0] *= np.repeat(softer, 2)[:, None]
    rapidity = np.arcsinh(pt / transverse * np.sinh(eta))
    particles[..., 1] += (gap[:, None] * [0.5, -0.5] - rapidity).reshape(-1, 1)
    events = np.repeat(rng.permutation(len(mjj)), 2)
    return Jets.from_padded(particles).assign(
        event=events, jet=np.tile([0, 1], len(mjj))
    ), table.is_signal.values
