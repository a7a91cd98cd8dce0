import fastjet
import numpy as np
import pandas as pd
import pytest
from jet_files import narrow_jets

from jetlens.errors import JetlensError
from jetlens.jets.clustering import cluster, momenta
from jetlens.jets.container import Jets
from jetlens.jets.observables import LABELS, observables
from jetlens.jets.softdrop import softdrop_mass
from jetlens.jets.subjettiness import subjettiness, subjettiness_axes

FASTJET_AXES = {
    "kt": "KT_Axes",
    "wta_kt": "WTA_KT_Axes",
    "one_pass_kt": "OnePass_KT_Axes",
    "one_pass_wta_kt": "OnePass_WTA_KT_Axes",
}


@pytest.fixture(scope="module")
def jets():
    jets = narrow_jets(n=60, most=90)
    jets.particles[::3, 3] = 0.494  # so that rapidity is not eta
    return jets


@pytest.fixture(scope="module")
def example_jets(public_data):
    particles = np.loadtxt(public_data / "fastjet" / "single-event.dat")
    return cluster(Jets.from_momenta(particles, [len(particles)]), radius=1.0, max_jets=2)


def pseudojets(jets):
    return [
        [fastjet.PseudoJet(p["px"], p["py"], p["pz"], p["E"]) for p in jet] for jet in momenta(jets).tolist()
    ]


@pytest.mark.parametrize("beta", [0.5, 1, 2, 3])
@pytest.mark.parametrize("axes", FASTJET_AXES)
def test_subjettiness_equals_fastjet(jets, axes, beta):
    sequence = fastjet.ClusterSequence(momenta(jets), fastjet.JetDefinition(fastjet.antikt_algorithm, 1.0))
    expected = sequence.njettiness(
        axes_definition=FASTJET_AXES[axes], njets=[1, 2, 3, 4, 5], beta=beta, R0=0.7
    )
    found = subjettiness(jets, n_max=5, beta=beta, axes=axes, radius=0.7)
    np.testing.assert_allclose(found, np.asarray(expected), atol=1e-7 if beta < 1 else 1e-11)


def test_known_answers_of_fastjets_example_event(example_jets):
    table = observables(example_jets)
    np.testing.assert_allclose(table[["pt", "mass"]], [[983.3873, 39.9912], [908.0979, 87.7124]], atol=5e-5)
    assert table["n_constituents"].tolist() == [35, 47]
    winner = subjettiness(example_jets, 3, axes="one_pass_wta_kt", normalise=False)
    np.testing.assert_allclose(
        winner, [[11.804760, 9.219812, 6.725069], [16.052840, 12.479353, 10.253741]], atol=1e-6
    )
    kt = subjettiness(example_jets, 3, normalise=False)
    np.testing.assert_allclose(kt, [[11.7995, 9.1197, 6.6912], [16.0618, 12.4794, 10.9280]], atol=5e-5)
    np.testing.assert_allclose(softdrop_mass(example_jets, beta=2, radius=1), [27.1382, 11.3171], atol=5e-5)


@pytest.mark.parametrize(("z_cut", "beta"), [(0.1, 0), (0.3, 0), (0.4, 1)])
def test_soft_drop_equals_declustering_with_fastjet(jets, z_cut, beta):
    expected = []
    for particles in pseudojets(jets):
        sequence = fastjet.ClusterSequence(
            particles, fastjet.JetDefinition(fastjet.cambridge_algorithm, 10.0)
        )
        jet = sequence.inclusive_jets()[0]
        while jet.has_parents(a := fastjet.PseudoJet(), b := fastjet.PseudoJet()):
            if min(a.pt(), b.pt()) / (a.pt() + b.pt()) > z_cut * (a.delta_R(b) / 0.8) ** beta:
                break
            jet = a if a.pt() > b.pt() else b
        expected.append(jet.m())
    np.testing.assert_allclose(softdrop_mass(jets, z_cut, beta), expected, atol=1e-4)


def test_kinematics_and_shapes_equal_fastjet(jets):
    table = observables(jets)
    for row, particles in enumerate(pseudojets(jets)):
        jet, pt = sum(particles[1:], particles[0]), np.array([particle.pt() for particle in particles])
        width = pt @ [particle.delta_R(jet) for particle in particles] / pt.sum()
        expected = [jet.pt(), jet.eta(), jet.phi_std(), jet.m(), width, np.sqrt(pt @ pt) / pt.sum()]
        found = table.loc[row, ["pt", "eta", "phi", "mass", "width", "pt_dispersion"]]
        np.testing.assert_allclose(found.to_numpy(float), expected, atol=1e-7)


def test_the_axes_give_tau_back(jets):
    axes, taus = subjettiness_axes(jets[2:], 3), subjettiness(jets[2:], 3, normalise=False)
    for particles, own, tau in zip(pseudojets(jets[2:]), axes, taus[:, 2], strict=True):
        points = [fastjet.PtYPhiM(1.0, *axis) for axis in own]
        assert sum(p.pt() * min(p.delta_R(point) for point in points) for p in particles) == pytest.approx(
            tau, abs=1e-9
        )
    assert np.isnan(subjettiness_axes(jets[:2], 3)[..., 0]).tolist() == [
        [False, True, True],
        [False, False, True],
    ]


@pytest.mark.parametrize("turn", [0.3, np.pi, -2.0, 20.0])
def test_order_padding_and_place_in_phi_do_not_matter(turn):
    jets = narrow_jets(n=40, most=60)
    moved = jets.to_padded(80)[:, np.random.default_rng(0).permutation(80)] + [0, 0, turn]
    found, expected = observables(Jets.from_padded(moved)), observables(jets)
    pd.testing.assert_frame_equal(
        found.drop(columns="phi"), expected.drop(columns="phi"), atol=1e-9, rtol=1e-9
    )


def test_jets_of_few_particles():
    none, a, b = [0, 0, 0], [300, 1.0, 3.0], [100, 1.0, 3.4]
    table = observables(Jets.from_padded([[a, none], [a, b], [a, a], [none, none], [a, [1, np.nan, 0]]]))
    assert list(table) == list(LABELS)
    assert table.loc[0, ["mass", "softdrop_mass", "width", "tau1", "pt_dispersion"]].tolist() == [
        0,
        0,
        0,
        0,
        1,
    ]
    assert table.loc[1, "mass"] == pytest.approx(np.sqrt(2 * 300 * 100 * (1 - np.cos(0.4))))
    assert table.loc[1, "tau1"] == pytest.approx(100 * 0.4 / (400 * 0.8), abs=1e-4)
    assert table["tau21"].isna().tolist() == [True, False, True, True, True]
    assert table["tau32"].isna().all()
    assert table.drop(columns="n_constituents")[3:].isna().all(axis=None)
    assert observables(Jets.concatenate([])).shape == (0, len(LABELS))


def test_particles_all_around_the_beam_and_on_a_grid():
    grid = [[10.0, eta, phi] for eta in (-1, 0, 1) for phi in np.arange(-4, 4) * np.pi / 4]
    taus = subjettiness(Jets.from_padded([grid]), axes="wta_kt")
    assert np.isfinite(taus).all() and (np.diff(taus) < 0).all()


@pytest.mark.parametrize("options", [{"axes": "KT"}, {"beta": 0}, {"n_max": 0}, {"radius": 0}])
def test_bad_settings_are_refused(jets, options):
    with pytest.raises(JetlensError):
        subjettiness(jets, **options)


def test_clustering_orders_jets_and_carries_columns():
    soft, hard, middle = [10, 0, 1.5], [500, 0, 3.1], [200, 0, 0]
    padded = [[soft, middle, hard, [50, 0.1, -3.1]], [[0, 0, 0]] * 4, [soft, soft, soft, [0, 0, 0]]]
    events = Jets.from_padded(padded, pd.DataFrame({"event": [7, 8, 9]}))
    jets = cluster(events, radius=0.8, min_pt=20)
    assert jets.columns.to_dict("list") == {"event": [7, 7, 9], "jet": [0, 1, 0]}
    assert jets.counts.tolist() == [2, 1, 3]
    assert cluster(events, max_jets=1, min_pt=100).counts.tolist() == [2]
    assert len(cluster(events, min_pt=1000)) == len(cluster(events[1])) == 0
