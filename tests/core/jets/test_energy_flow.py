import awkward as ak
import fastjet
import numpy as np
import pytest

import jetlens as jl
from jetlens.jets.energy_flow import GRAPHS, energy_flow

RNG = np.random.default_rng(0)
# Across the cut in phi, with padding, and massless, so that the rapidity is eta.
CLOUDS = np.dstack(
    [RNG.exponential(30, (6, 14)), RNG.normal(1, 0.2, (6, 14)), RNG.normal(np.pi, 0.2, (6, 14))]
)
CLOUDS[1, 5:, 0] = 0
CLOUDS[..., 2] = (CLOUDS[..., 2] + np.pi) % (2 * np.pi) - np.pi


@pytest.mark.parametrize("name", GRAPHS)
def test_each_polynomial_is_the_sum_over_its_graph(name):
    for (pt, eta, phi), found in zip(
        CLOUDS.swapaxes(1, 2), energy_flow(jl.Jets.from_padded(CLOUDS))[name], strict=True
    ):
        angles = np.hypot(eta[:, None] - eta, np.angle(np.exp(1j * (phi[:, None] - phi))))
        vertices = [part for vertex in np.unique(GRAPHS[name]).tolist() for part in (pt / pt.sum(), [vertex])]
        edges = [part for edge in GRAPHS[name] for part in (angles, list(edge))]
        assert found == pytest.approx(np.einsum(*vertices, *edges, []), rel=1e-5)


def test_the_energy_correlations_are_fastjets():
    pt, eta, phi = np.moveaxis(CLOUDS, 2, 0)
    momenta = {
        "px": pt * np.cos(phi),
        "py": pt * np.sin(phi),
        "pz": pt * np.sinh(eta),
        "E": pt * np.cosh(eta),
    }
    particles = ak.from_regular(ak.zip(momenta))[ak.from_regular(ak.Array(pt > 0))]
    sequence = fastjet.ClusterSequence(particles, fastjet.JetDefinition(fastjet.cambridge_algorithm, 3.0))
    found = energy_flow(jl.Jets.from_padded(CLOUDS))
    for name in ("c2", "d2"):
        expected = sequence.exclusive_jets_energy_correlator(njets=1, func=name, beta=1)
        assert found[name].to_numpy() == pytest.approx(np.ravel(expected), rel=1e-4)


def test_a_jet_of_one_particle_has_no_ratios():
    found = energy_flow(jl.Jets.from_padded([[[100, 0, 0]]])).iloc[0]
    assert (found[list(GRAPHS)] == 0).all() and found[["c2", "d2"]].isna().all()
